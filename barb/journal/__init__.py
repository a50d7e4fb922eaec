"""The trades that the trader really made: from a platform's export to a ledger."""
