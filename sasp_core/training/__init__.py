"""CDRO: its schedule, the Ultralytics trainer, and runs on disk."""
