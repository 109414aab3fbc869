"""Starting the server, and its secret."""
