"""The sources of proven links. Each is a module with `find(evidence) -> Keys | Pairs`, and a name in this list."""

SOURCES = ("identical", "same_pixels", "overlap", "verdict", "group")
"""Strongest first: where several kinds link two images, the first is the one reported."""
