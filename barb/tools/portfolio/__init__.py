"""Several holdings in one account."""
