"""The local backend over HTTP, for `barb-tui --server` and scripts."""
