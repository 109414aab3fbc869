"""Changing an existing split as little as possible."""
