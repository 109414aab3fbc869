"""Whole jobs, as the dashboard, the command line and Python programs ask for them."""
