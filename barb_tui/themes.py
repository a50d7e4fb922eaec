"""Barb's colours: one accent, green and red for gain and loss, amber for trouble."""

from collections.abc import Sequence

from textual.theme import Theme


def _painted(
    name: str, *, dark: bool, greys: Sequence[str], accent: str, gain: str, loss: str, trouble: str
) -> Theme:
    """`greys` run from the background to the text. Keep them near neutral: a 256-colour
    terminal rounds tinted ones to the same black or white."""
    background, surface, panel, line, muted, text = greys
    return Theme(
        name=name,
        dark=dark,
        primary=accent,
        success=gain,
        error=loss,
        warning=trouble,
        background=background,
        surface=surface,
        panel=panel,
        foreground=text,
        variables={
            "text": text,
            "text-muted": muted,
            "foreground-muted": muted,
            "text-primary": accent,
            "text-accent": accent,
            "text-success": gain,
            "text-error": loss,
            "text-warning": trouble,
            "border-blurred": line,
            "block-cursor-foreground": background,
            "block-cursor-text-style": "none",
            "block-cursor-blurred-background": panel,
            "scrollbar": panel,
            "scrollbar-hover": muted,
            "scrollbar-background": background,
        },
    )


DARK = _painted(
    "barb-dark",
    dark=True,
    greys=("#16181b", "#1f2226", "#2b2f35", "#464b53", "#8d939c", "#d8dbdf"),
    accent="#6fb3ea",
    gain="#62c48b",
    loss="#ec7575",
    trouble="#e0b15e",
)

LIGHT = _painted(
    "barb-light",
    dark=False,
    greys=("#fbfbfb", "#eff0f1", "#e1e3e5", "#b9bdc3", "#666c75", "#23262a"),
    accent="#1a64ad",
    gain="#17794a",
    loss="#c23636",
    trouble="#96610a",
)

# The terminal's background may be dark or light, so nothing here names black or white.
TERMINAL = Theme(
    name="terminal",
    ansi=True,
    primary="ansi_cyan",
    success="ansi_green",
    error="ansi_red",
    warning="ansi_yellow",
    foreground="ansi_default",
    background="ansi_default",
    surface="ansi_default",
    panel="ansi_default",
    variables={
        "ansi-background": "ansi_default",
        "ansi-foreground": "ansi_default",
        "surface": "ansi_default",
        "panel": "ansi_default",
        "surface-active": "ansi_default",
        "border": "ansi_cyan",
        "border-blurred": "ansi_bright_black",
        "block-cursor-background": "ansi_default",
        "block-cursor-foreground": "ansi_cyan",
        "block-cursor-text-style": "reverse",
        "input-selection-foreground": "ansi_black",
        "scrollbar": "ansi_bright_black",
        "scrollbar-hover": "ansi_cyan",
        "scrollbar-active": "ansi_cyan",
        "scrollbar-background": "ansi_default",
        "scrollbar-background-hover": "ansi_default",
        "scrollbar-background-active": "ansi_default",
    },
)

THEMES = {"dark": DARK, "light": LIGHT, "terminal": TERMINAL}
