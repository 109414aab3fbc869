"""Starting the server: where it listens, whom it answers, and its secret."""
