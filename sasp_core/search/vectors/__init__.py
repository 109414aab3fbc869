"""Searching embeddings: neighbours, the spanning forest and maps."""
