"""Finding what is alike: neighbours, the spanning forest, shared keypoints and maps."""
