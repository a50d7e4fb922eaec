"""A card's words: its headline and warnings, its findings, its rules and what it assumed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from textual import events, work
from textual.content import Content

from barb.contract.backend import BackendError
from barb.contract.formats import clip, counted
from barb_tui.blocks.card import ShownCard
from barb_tui.blocks.drawing import (
    ACCENT,
    CAUTION,
    MUTED,
    PLAIN,
    Drawing,
    aside,
    named_colour,
    wrapped,
)
from barb_tui.screens.base import session_of

REVISED = "The bars have changed since this card was made. Press e to run it again."
LONGEST_LINE = 110  # prose is hard to follow on longer lines


def _bulleted(sentences: Sequence[str], style: str, width: int) -> list[Content]:
    return [
        line
        for sentence in sentences
        for line in wrapped(Content.styled(sentence, style), min(width, LONGEST_LINE), aside("· "))
    ]


def _by_clause(sentence: Content, width: int) -> list[Content]:
    """Broken at a semicolon, if that takes no more lines."""
    clauses = sentence.split("; ", include_separator=True)
    apart = [line for clause in clauses for line in wrapped(clause, width)]
    return min(apart, wrapped(sentence, width), key=len)


class CardHeadline(Drawing):
    """A card's headline and its warnings."""

    def __init__(self, card: ShownCard) -> None:
        super().__init__()
        self._card = card
        self._warnings = card.warnings
        self.display = bool(card.headline or card.warnings)

    def on_mount(self) -> None:
        self.check_bars()

    def check_bars(self) -> None:
        if not (request := self._card.request):
            return
        used = {request.symbol: request.data_revision, **(request.other_revisions or {})}
        known = {each.symbol: each.data_revision for each in session_of(self).catalog.instruments}
        if any(known.get(symbol) not in (None, revision) for symbol, revision in used.items()):
            self._warn_if_revised(used)

    @work(exclusive=True)
    async def _warn_if_revised(self, used: Mapping[str, str]) -> None:
        """Asks the backend first, as another process may have just imported bars."""
        with suppress(BackendError):
            stored = await session_of(self).backend.instruments()
            if any(used.get(each.symbol) not in (None, each.data_revision) for each in stored):
                self._warnings, self.display = [REVISED, *self._card.warnings], True
                self.redraw(layout=True)

    def draw(self, width: int) -> list[Content]:
        card = self._card
        headline = Content.styled(card.headline, "bold")
        for figure in card.figures:
            amount = figure.value if figure.value in card.headline else figure.value.lstrip("+-")
            start = card.headline.find(amount)
            if figure.rank == "headline" and start >= 0 and (colour := named_colour(figure.color)):
                headline = headline.stylize(colour, start, start + len(amount))
        lines = _by_clause(headline, width) if card.headline else []
        for warning in self._warnings:
            mark = Content.assemble(("!", f"bold reverse {CAUTION}"), " ")
            lines += wrapped(Content.styled(warning, CAUTION), width, mark)
        return lines


class Sentences(Drawing):
    def __init__(self, sentences: Sequence[str], heading: str = "", *, quiet: bool = False) -> None:
        super().__init__()
        self._sentences, self._heading = sentences, heading
        self._style = MUTED if quiet else PLAIN

    def draw(self, width: int) -> list[Content]:
        heading = [Content.styled(self._heading, "bold")] if self._heading else []
        if len(self._sentences) == 1 and not heading:
            return wrapped(Content.styled(self._sentences[0], self._style), width)
        return heading + _bulleted(self._sentences, self._style, width)


class AssumptionsLine(Drawing):
    """A card's assumptions, folded into one line until they are opened."""

    def __init__(self, assumptions: Sequence[str]) -> None:
        super().__init__()
        self._assumptions = assumptions
        self.folded = True

    def draw(self, width: int) -> list[Content]:
        first, count = self._assumptions[0], counted(len(self._assumptions), "assumptions")
        count += " (a)"
        if len(self._assumptions) == 1 and clip(first, width) == first:
            return [aside(first)]
        if self.folded:
            return [Content.assemble(("▸ ", ACCENT), aside(clip(f"{count}: {first}", width - 2)))]
        heading = Content.assemble(("▾ ", ACCENT), aside(count))
        return [heading, *_bulleted(self._assumptions, MUTED, width)]

    def toggle(self) -> None:
        self.folded = not self.folded
        self.redraw(layout=True)

    def on_click(self, event: events.Click) -> None:
        event.stop()
        self.toggle()
