"""The review of the trader's real trades."""
