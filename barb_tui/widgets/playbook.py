"""The playbook's lines, and the part of a strategy's card that shows under them."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from barb.contract.backend import SavedStrategy, Standing
from barb.contract.cards import AreaChart, Heatmap
from barb.contract.formats import clip, one_line, pad, widest
from barb_tui.blocks.card import ShownCard, view_of
from barb_tui.blocks.drawing import CAUTION, GAIN, LOSS, MUTED, PLAIN
from barb_tui.widgets.notes import CardHeadline, Sentences

GAP = "  "
_HEADINGS = ("Strategy", "Symbol", "Trades", "Result", "Range", "State", "Bars")
_NUMERIC = ("Trades", "Result")
# The columns that go, in turn, until names have this much room. The card below has them all.
_GIVES_WAY = {"Symbol": 18, "Trades": 12, "Bars": 10, "Range": 8, "State": 8}

Cells = dict[str, tuple[str, str]]  # by heading: the text and its style


@dataclass(eq=False)
class PlaybookRow:
    saved: SavedStrategy | None  # None for all of them together
    standing: Standing | None = None
    card: ShownCard | None = None
    problem: str | None = None

    @property
    def waiting(self) -> bool:
        return self.card is None and self.problem is None


def _cells(entry: PlaybookRow) -> Cells:
    saved, told = entry.saved, entry.standing
    name = saved.name if saved else "Together"
    if entry.problem or (told and told.warnings):
        name = f"! {name}"
    cells = {"Strategy": (name, CAUTION if name[0] == "!" else PLAIN if saved else "bold")}
    cells["Symbol"] = (saved.symbol if saved else "", MUTED)
    result = told.result if told else "…" if entry.waiting else ""
    if not saved and entry.card and entry.card.figures:
        result = entry.card.figures[0].value
    cells["Result"] = (result, {"+": GAIN, "-": LOSS}.get(result[:1], MUTED))
    if entry.problem:
        cells["State"] = ("can't be run", CAUTION)
    if told:
        cells["Trades"] = (f"{told.trades:,}", PLAIN)
        judged = {"below": CAUTION, "inside": PLAIN, "above": PLAIN}
        cells["Range"] = (told.verdict, judged.get(told.verdict, MUTED))
        cells["State"] = (told.state, MUTED if told.stale else PLAIN)
        cells["Bars"] = (told.age, CAUTION if told.stale else MUTED)
    return {heading: (one_line(text), style) for heading, (text, style) in cells.items()}


def lines_of(entries: Sequence[PlaybookRow], width: int) -> list[Content]:
    """The headings, then each entry. Only a name is ever cut short: other columns go whole."""
    rows = [{heading: (heading, MUTED) for heading in _HEADINGS}, *map(_cells, entries)]
    sizes = {name: widest(row[name][0] for row in rows if name in row) for name in _HEADINGS}

    def room() -> int:
        return width - sum(size + len(GAP) for name, size in sizes.items() if name != "Strategy")

    for heading, name_needs in _GIVES_WAY.items():
        if room() < min(sizes["Strategy"], name_needs):
            del sizes[heading]
    sizes["Strategy"] = max(1, min(sizes["Strategy"], room()))

    def cell(row: Cells, heading: str) -> Content:
        (text, style), size = row.get(heading, ("", PLAIN)), sizes[heading]
        return Content.styled(pad(clip(text, size), size, right=heading in _NUMERIC), style)

    return [Content(GAP).join(cell(row, heading) for heading in sizes) for row in rows]


class Preview(Vertical):
    DEFAULT_CSS = """
    Preview {
        height: 1fr;
        margin: 0 1;
        border-top: solid $border-blurred;
        border-title-color: $text-muted;
        & > AreaChartView { height: 1fr; min-height: 6; max-height: 40; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._shown: tuple[PlaybookRow, bool] | None = None

    def show(self, entry: PlaybookRow, *, quiet: bool = False) -> None:
        if self._shown != (entry, entry.waiting):
            self._shown = entry, entry.waiting
            self.call_later(self._rebuild, entry, quiet)

    async def _rebuild(self, entry: PlaybookRow, quiet: bool) -> None:
        self.border_title = Content(f" {entry.card.title} ") if entry.card else None
        async with self.batch():
            await self.remove_children()
            await self.mount_all(_parts(entry, quiet))


def _parts(entry: PlaybookRow, quiet: bool) -> list[Widget]:
    card = entry.card
    if card is None:
        return [Sentences([one_line(entry.problem or "Running…")], quiet=quiet or entry.waiting)]
    blocks = [block for block in card.blocks if not block.detail]
    pictures = [view_of(block) for block in blocks if isinstance(block, AreaChart | Heatmap)]
    words = [entry.standing.state_in_words] if entry.standing else card.findings[-1:]
    return [CardHeadline(card), Sentences(words), *pictures]
