"""Saved strategies, and how they have done on days that came after they were saved."""
