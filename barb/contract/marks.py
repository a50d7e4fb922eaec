"""How unchecked figures are marked: in plain characters, which survive any terminal or copy."""

from collections.abc import Sequence

from barb.contract.events import Unchecked
from barb.contract.text import printable

MARK = "[?]"
MAX_LISTED = 8


def marked(answer: str, unchecked: Sequence[Unchecked] | None) -> str:
    """The answer with a mark after each unchecked figure that is at its stated offset."""
    ends = {f.at + len(f.text) for f in unchecked or [] if answer.startswith(f.text, max(f.at, 0))}
    cuts = [0, *sorted(end for end in ends if end > 0)]
    text = MARK.join(answer[a:b] for a, b in zip(cuts, [*cuts[1:], None], strict=True))
    return text.replace(f"{MARK}(", f"{MARK} (") if ends else text  # or Markdown sees a link


def footnote(unchecked: Sequence[Unchecked] | None) -> str:
    """The line under the answer, if it needs one."""
    texts = list(dict.fromkeys(printable(figure.text) for figure in unchecked or []))
    if not texts:
        return ""
    more = f" and {len(texts) - MAX_LISTED} more" if len(texts) > MAX_LISTED else ""
    return (
        f"{MARK} Not found in any result: {'; '.join(texts[:MAX_LISTED])}{more}. "
        f"Claude may have worked {'it' if len(texts) == 1 else 'them'} out, or be wrong."
    )
