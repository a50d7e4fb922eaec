"""One strategy's trades and figures."""
