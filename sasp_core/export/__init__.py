"""Ready-to-train datasets, one writer per format."""
