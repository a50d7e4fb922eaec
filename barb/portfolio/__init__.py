"""Several holdings in one account: weights become fills for the ledger."""
