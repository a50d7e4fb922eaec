"""Slash commands. Keys and the palette run the same ones."""
