"""/playbook and /save."""

from barb.contract.backend import BackendError
from barb_tui.blocks.card import request_of
from barb_tui.commands.command import Command, Words
from barb_tui.host import actions_of
from barb_tui.screens.naming import WHERE, SaveScreen
from barb_tui.screens.picker import PickerOption
from barb_tui.screens.playbook import PlaybookScreen
from barb_tui.session import Session

_REPLACE = "--replace"


async def _playbook(session: Session, words: Words) -> None:
    def closed(_: None) -> None:
        session.app.run_worker(session.chat.refresh_bars(), exit_on_error=False)

    session.app.push_screen(PlaybookScreen(" ".join(words)), closed)


async def _save(session: Session, words: Words) -> None:
    requests = filter(None, map(request_of, reversed(session.cards())))
    keepable = (r for r in requests if any(a.kind == "keep" for a in actions_of(session, r)))
    request = next(keepable, None)
    if request is None:
        raise BackendError("This chat has no backtest to save. Run one first.")
    if name := " ".join(word for word in words if word != _REPLACE):
        done = await session.save_strategy(name, request, replace=_REPLACE in words)
        session.chat.say(f"{done} {WHERE}")
    else:
        session.app.push_screen(SaveScreen(request))


PLAYBOOK_COMMANDS = [
    Command("playbook", "[NAME]", "Watch saved strategies", _playbook, needs="playbook", key="^l"),
    Command(
        "save",
        "[NAME]",
        "Keep the latest backtest in the playbook",
        _save,
        waits=True,
        needs="playbook",
        choices=lambda session: [
            PickerOption(_REPLACE, "Write over a saved strategy of that name.")
        ],
    ),
]
