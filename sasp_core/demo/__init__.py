"""A generated aerial survey: the default dataset, with a leaky split and known truth."""
