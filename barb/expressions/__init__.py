"""The expression language: parsed, checked for kinds and for when it is known, then evaluated."""
