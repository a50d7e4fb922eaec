"""The local backend over HTTP, for the web front end and `barb-tui --server`."""
