"""What holds a dataset's images together or apart: its given split, groups and hints."""
