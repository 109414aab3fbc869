"""Pure measures of splits and of models."""
