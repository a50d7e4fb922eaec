"""Statistics of the bars."""
