"""The errors that Barb raises on purpose."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches

OUT_OF_MEMORY = (
    "Barb ran out of memory. Try a shorter period, longer bars or fewer variants, "
    "or close other programs."
)


class BarbError(ValueError):
    """Bad input. The message names the cause and is fit to show to a person or to the model."""


class FieldError(BarbError):
    """Bad input in named fields of a request, keyed by dotted path: `strategy.stop_loss`."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        self.fields = dict(fields)
        super().__init__("; ".join(f"{name}: {problem}" for name, problem in fields.items()))


class Cancelled(Exception):
    """Long work noticed its cancel flag and stopped."""


@contextmanager
def in_field(name: str) -> Iterator[None]:
    """Blame any bad input found inside the block on the field `name`."""
    try:
        yield
    except FieldError as error:
        raise FieldError({f"{name}.{inner}": why for inner, why in error.fields.items()}) from None
    except BarbError as error:
        raise FieldError({name: str(error)}) from None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest choice, to append to a message; empty if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    word = word[:100].casefold()
    nearest = (
        [choice for choice in by_folded if sorted(choice) == sorted(word)]  # letters swapped
        or get_close_matches(word, by_folded, n=1, cutoff=0.8)
        or get_close_matches(word, [c for c in by_folded if c[:1] == word[:1]], n=1, cutoff=0.75)
        or [choice for choice in by_folded if len(word) > 2 and f"_{word}" in f"_{choice}"]
    )
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
