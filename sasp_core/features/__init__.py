"""Decoding, DINOv2, keypoints, previews and their cache."""
