"""Edge or luck."""
