"""Reasons for images to stay together, and the one graph that holds them."""
