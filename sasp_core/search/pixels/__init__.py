"""Searching pixels: keypoints, matching, backdrops and tiles."""
