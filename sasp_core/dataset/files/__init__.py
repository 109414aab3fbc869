"""The files of a dataset: listing them, and reading their text and headers."""
