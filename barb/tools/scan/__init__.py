"""One strategy on many symbols."""
