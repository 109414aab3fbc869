"""Making a split: set aside, cluster, gather, assign."""
