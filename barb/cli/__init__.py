"""The `barb` command."""
