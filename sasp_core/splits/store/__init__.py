"""A split's files, and opening those of any version."""
