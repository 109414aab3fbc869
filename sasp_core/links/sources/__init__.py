"""The sources of links. Each is a module whose `find(evidence)` gives Keys or Pairs, and a name in this list."""

SOURCES = ("identical", "same_pixels", "overlap", "verdict", "group", "frame", "hint", "name", "recording", "relative")
"""Strongest first: where several kinds link two images, the first is the one reported."""
