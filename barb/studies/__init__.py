"""What a ledger proves: each study takes one, and nothing of how it was made."""
