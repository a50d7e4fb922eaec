"""Claude as an analyst: the tool loop, its prompt, and saved conversations."""
