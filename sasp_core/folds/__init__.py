"""From links to folds."""
