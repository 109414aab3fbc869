"""Sets of images that their paths name: one patient's, one video's, or one photo's copies."""
