"""Users' tables: their rows, their columns, and the images that they name."""
