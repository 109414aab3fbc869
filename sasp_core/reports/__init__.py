"""Charts, pictures and files, for pages and for the command line alike."""
