"""What an account did: fills and cash, and the trades, marks and metrics that follow."""
