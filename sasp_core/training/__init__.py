"""CDRO's curriculum, runs on disk, their measures, and the back end that trains."""
