"""The odds of a funded-account evaluation."""
