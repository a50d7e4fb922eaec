"""What a query's last step made."""

from dataclasses import dataclass, field

from barb.errors import FieldError, did_you_mean
from barb.expressions.functions.aggregates import Runs
from barb.expressions.nodes import Node
from barb.market.bars import Flags
from barb.notes import counted
from barb.query.meanings import Meaning, counts_rows
from barb.query.request import Step
from barb.query.table import Table

_NOUNS = {
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
}


@dataclass(frozen=True)
class Outcome:
    step: Step
    source: Table  # the rows that passed the filters
    table: Table  # the rows, the groups, or one row of aggregates
    in_period: Flags  # for each row of the source's scope
    decided: int  # on how many of those `where` is known
    meanings: dict[str, Meaning]  # of the table's own columns
    source_meanings: dict[str, Meaning] = field(default_factory=dict)  # if it was aggregated
    keys: list[str] = field(default_factory=list)
    figures: dict[str, Node] = field(default_factory=dict)
    runs: Runs | None = None  # each group's rows, before any sort or limit
    sorted_by: list[str] = field(default_factory=list)

    @property
    def aggregates(self) -> list[str]:
        return list(self.figures)

    @property
    def single_row(self) -> bool:
        return bool(self.figures) and not self.keys

    @property
    def noun(self) -> str:
        """What one of the source's rows is."""
        scope = self.source.scope
        return "group" if scope.grouped else _NOUNS.get(str(scope.view.rows.size), "bar")

    @property
    def case(self) -> str:
        """What counts as one independent case."""
        return "day" if self.noun == "bar" else self.noun

    @property
    def extent(self) -> str:
        """The rows kept: "31 of 497 days"."""
        if self.step.where is None:
            return counted(len(self.source), self.noun)
        return f"{len(self.source):,} of {counted(self.decided, self.noun)}"

    @property
    def lead(self) -> str:
        """The figure that answers the question: the first that is more than a count of rows."""
        telling = (name for name, node in self.figures.items() if not counts_rows(node))
        return next(telling, self.aggregates[0])

    def shown_columns(self, table: Table) -> list[str]:
        """The columns that the query asked to see of its result, or of the rows behind it."""
        asked = self.step.columns
        if asked is None or (table is self.source and self.keys):
            return table.names
        for name in asked:
            if name not in table.names:
                advice = did_you_mean(name, table.names) or f" There are {', '.join(table.names)}."
                raise FieldError({"columns": f"There is no column '{name}'.{advice}"})
        return list(dict.fromkeys(asked))
