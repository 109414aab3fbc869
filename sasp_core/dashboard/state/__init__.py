"""What a page acts on: the address, the dataset, the current split and slow jobs."""
