"""The playbook as blocking calls, in the contract's shapes."""

from barb.contract.backend import Progress, SavedStrategy, Saving, Watched
from barb.contract.events import CardJson
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.tools.base import ToolContext
from barb.tools.playbook import files
from barb.tools.playbook.record import RecordReport, save
from barb.tools.playbook.tool import PlaybookSurvey


class Playbook:
    rename, remove = staticmethod(files.rename), staticmethod(files.remove)

    def __init__(self, markets: Others) -> None:
        self._markets = markets

    def strategies(self) -> list[SavedStrategy]:
        return list(map(_as_saved, files.names()))

    def watch(self, name: str) -> Watched:
        report = RecordReport.on(name, self._markets)
        return Watched(standing=report.standing, card=report.result.card.to_json())

    def together(self, report: Progress) -> CardJson:
        return PlaybookSurvey.of(self._markets, report).together().card.to_json()

    def save(self, saving: Saving, tried: frozenset[str]) -> str:
        context = ToolContext(self._markets(saving.symbol), tried=tried, others=self._markets)
        return save(saving.name, saving.input, context, replace=saving.replace)


def _as_saved(name: str) -> SavedStrategy:
    try:
        saved = files.read(name)
    except BarbError as error:
        return SavedStrategy(name=name, problem=str(error))
    return SavedStrategy(name=name, symbol=saved.symbol, tool=saved.tool, input=saved.request)
