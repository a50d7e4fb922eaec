"""`barb ask`: one question to Claude, without the app."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import aclosing, closing

import click

from barb.cli.progress import ProgressLine
from barb.contract import events
from barb.contract.backend import BackendError
from barb.contract.cards import Card
from barb.contract.events import CARD_MARK, CardJson, Event, footnote, marked
from barb.contract.text import printable


@click.command()
@click.argument("question")
@click.option("--symbol", help="The instrument. By default the first that is stored.")
@click.option(
    "--events", "raw", is_flag=True, help='Print one {"event", "data"} JSON object a line.'
)
def ask(question: str, symbol: str | None, raw: bool) -> None:
    """Ask Claude a question about your bars.

    The conversation is saved, so `barb-tui --continue` can go on with it.
    """
    with closing(ProgressLine()) as progress:
        asyncio.run(_ask(question, symbol, _print_json if raw else _Printer(progress).show))


async def _ask(question: str, symbol: str | None, show: Callable[[Event], None]) -> None:
    from barb.backend import LocalBackend

    backend = LocalBackend()
    try:
        symbol = symbol or (await backend.instruments())[0].symbol
        conversation = await backend.create_conversation(symbol)
        async with aclosing(backend.chat(conversation.id, question)) as answer:
            async for event in answer:
                show(event)
                if isinstance(event, events.Error):
                    raise BackendError(event.error)
    finally:
        await backend.close()


def _print_json(event: Event) -> None:
    line = json.dumps({"event": event.name, "data": event.to_json()}, ensure_ascii=False)
    click.echo(line.encode())  # JSON is UTF-8, whatever the terminal's encoding


class _Printer:
    """The text and the cards go to standard output, and troubles to standard error.

    What is printed can't be marked, so from the first figure on all waits for the answer's end.
    """

    def __init__(self, progress: ProgressLine) -> None:
        self._progress, self._text = progress, ""
        self._cards: list[CardJson] = []
        self._printed = 0  # cards, each with the text before it

    def show(self, event: Event) -> None:
        if isinstance(event, events.ToolProgress):
            self._progress(event.done, event.total)
            return
        self._progress.close()
        if isinstance(event, events.TextDelta):
            self._text += event.delta
        elif isinstance(event, events.DataBlock):
            self._cards.append(event.card)
            if not re.search(r"\d", self._text):
                self._print(self._text)
                self._text = ""
        elif isinstance(event, events.Done | events.Error):
            pieces = CARD_MARK.split(marked(event.answer or "", event.unchecked))[::2]
            for text in pieces[self._printed :]:
                self._print(text)
            if event.unchecked:
                click.echo(f"\n{footnote(event.unchecked)}")
        elif isinstance(event, events.ToolEnd) and event.error:
            click.echo(f"{printable(event.tool_name)}: {event.error}", err=True)
        elif isinstance(event, events.RetryWait):
            click.echo(event.sentence, err=True)
        elif isinstance(event, events.Persist) and event.error:
            click.echo(event.error, err=True)

    def _print(self, text: str) -> None:
        """Some text, and the card that follows it if one does."""
        from barb.cli.printing import print_card

        cards = self._cards[self._printed : self._printed + 1]
        if text := text.strip():
            click.echo(f"{text}\n" if cards else text)
        for card in cards:
            print_card(Card.model_validate(card))
            click.echo()
            self._printed += 1
