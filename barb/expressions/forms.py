"""The calls that work an expression out on other rows, and so can't be plain functions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    name: str
    written: tuple[str, ...]  # its parameters as the reference shows them; the first two are needed
    known: str
    description: str

    @property
    def parameters(self) -> list[str]:
        return [parameter.strip("[]").partition("=")[0] for parameter in self.written]

    @property
    def signature(self) -> str:
        return f"{self.name}({', '.join(self.written)})"


_FORMS = (
    Form(
        "during",
        ("window", "aggregate", "days_back=0"),
        "open if days_back is 1 or more or the window is over before the session; else close",
        "The aggregate of the base bars inside a session or span such as '09:30-10:00', on the "
        "row's trading day or days_back before it. Unknown before the window, running in it, "
        "then frozen.",
    ),
    Form(
        "so_far",
        ("span", "aggregate"),
        "as its arguments",
        "The aggregate of the rows from the start of the 'day', 'week' or 'month' to this one.",
    ),
    Form(
        "rest_of",
        ("span", "aggregate"),
        "future",
        "The same over its later rows; unknown on its last.",
    ),
    Form(
        "on",
        ("timeframe", "x", "[session]"),
        "open",
        "x worked out on another timeframe: its latest value known at this row's open. "
        "on('daily', close > ema(close, 20)) is yesterday's, on('daily', gap) today's, "
        "on('weekly', high) last week's. Put windows and indicators inside it.",
    ),
    Form(
        "of",
        ("symbol", "x", "[session]"),
        "as its arguments",
        "x worked out on another stored symbol's same bar, as in of('VIX', prev(close)). "
        "Where that has only longer bars, it acts like on.",
    ),
)
FORMS = {form.name: form for form in _FORMS}
