"""The Dataset type, one reader per format, groups, and the demo."""
