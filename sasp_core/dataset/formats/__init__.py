"""One module per label format. Each has `find(listing)` for its files and `read(draft, files)`."""
