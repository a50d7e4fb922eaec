"""A card's notes: what it found, then what it assumed."""

from textual.content import Content

from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.drawing import MUTED, PLAIN, Drawing, aside
from barb_tui.host import host_of


def _wrapped(text: str, width: int) -> list[str]:
    return [line.plain.rstrip() for line in Content(text).wrap(max(2, width))]


class Notes(Drawing):
    def __init__(self, card: ShownCard, *, expanded: bool = False) -> None:
        super().__init__(expanded=expanded)
        self._card = card

    def draw(self, width: int) -> list[Content]:
        """Where lines are scarce, the assumptions run on as one paragraph."""
        assumptions = self._card.assumptions
        if assumptions and not (self.expanded or self.roomy):
            assumptions = [" ".join(assumptions)]
            if not self._card.findings:
                return [aside(line) for line in _wrapped(assumptions[0], width)]
        bullet = "* " if host_of(self).ascii_only else "· "
        return [
            Content.assemble(("  " if n else bullet, MUTED), (line, style))
            for notes, style in ((self._card.findings, PLAIN), (assumptions, MUTED))
            for note in notes
            for n, line in enumerate(_wrapped(note, width - 2))
        ]
