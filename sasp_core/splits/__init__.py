"""From links to folds: making, cutting, mending, extending and storing a split."""
