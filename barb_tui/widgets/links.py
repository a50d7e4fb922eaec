"""Pieces of text that can be clicked, and that name the key which does the same."""

from textual.content import Content
from textual.style import Style


def clickable(text: Content, action: str) -> Content:
    return text.stylize(Style.from_meta({"@click": action}))


def key_hint(key: str, label: str, action: str) -> Content:
    return clickable(Content.assemble((key, "$primary"), (f" {label}", "$text-muted")), action)
