"""A conversation: from the backend's events and messages to the transcript's items."""
