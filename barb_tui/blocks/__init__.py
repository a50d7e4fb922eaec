"""The blocks of a card as widgets. `registry` lists them; each type has a file of its own."""
