"""Everything that touches SASP's own files: the cache, and the one writer of results."""
