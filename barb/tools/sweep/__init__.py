"""A grid of settings, with the best checked on unseen days."""
