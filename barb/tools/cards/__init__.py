"""What the tools' cards and summaries share."""
