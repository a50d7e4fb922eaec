"""The blocks of a card as widgets. `card` says which draws each type."""
