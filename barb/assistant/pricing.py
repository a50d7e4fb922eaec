"""The models on offer, and what their tokens cost."""

from typing import TYPE_CHECKING, NamedTuple

from barb.contract.events import Usage

if TYPE_CHECKING:
    import anthropic


class Price(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    long_prompt_factor: float = 1  # on all three, for a prompt of over LONG_PROMPT_TOKENS


PRICES = {
    "claude-sonnet-5-6": Price(2, 10, 0.1),
    "claude-opus-5-6": Price(4, 20, 0.2),
    "claude-fable-5-2": Price(8, 40, 0.2),
    "claude-haiku-5-5": Price(0.1, 0.5, 0.01, long_prompt_factor=5),
}
LONG_PROMPT_TOKENS = 100_000
_UNKNOWN = Price(0, 0, 0)
_CACHE_WRITE_PREMIUM = 1.25


def priced(model: str | None, counts: "anthropic.types.Usage") -> Usage:
    """The usage of one request. A gateway may leave out counts that the SDK calls required."""
    fresh, cache_read = counts.input_tokens or 0, counts.cache_read_input_tokens or 0
    cache_written, output = counts.cache_creation_input_tokens or 0, counts.output_tokens or 0
    details = counts.output_tokens_details
    thinking = (details.thinking_tokens or 0) if details else 0  # a part of the output
    price = PRICES.get(model or "", _UNKNOWN)
    prompt = fresh + cache_written + cache_read
    scale = (price.long_prompt_factor if prompt > LONG_PROMPT_TOKENS else 1) / 1e6
    at_full_price = fresh + cache_written * _CACHE_WRITE_PREMIUM
    input_cost = (at_full_price * price.input + cache_read * price.cache_read) * scale
    return Usage(
        input_tokens=prompt,
        output_tokens=output - thinking,
        thinking_tokens=thinking,
        cached_tokens=cache_read,
        input_cost=input_cost,
        output_cost=(output - thinking) * price.output * scale,
        thinking_cost=thinking * price.output * scale,
        total_cost=input_cost + output * price.output * scale,
    )
