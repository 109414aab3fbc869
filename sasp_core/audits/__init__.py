"""Judging a split: its leaks, its lookalikes, and how they follow τ."""
