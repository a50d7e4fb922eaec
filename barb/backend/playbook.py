"""The playbook as blocking calls, in the contract's shapes."""

from barb.contract.backend import Progress
from barb.contract.events import CardJson
from barb.contract.playbook import SavedStrategy, Saving, Watched
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.tools.base import ToolContext
from barb.tools.playbook import files
from barb.tools.playbook.card import forward_card, standing
from barb.tools.playbook.record import open_record, save
from barb.tools.playbook.tool import PlaybookSurvey


class Playbook:
    rename, remove = staticmethod(files.rename), staticmethod(files.remove)

    def __init__(self, markets: Others) -> None:
        self._markets = markets

    def strategies(self) -> list[SavedStrategy]:
        found = []
        for name in files.names():
            try:
                saved = files.read(name)
                tool = "run_portfolio" if saved.is_portfolio else "run_backtest"
                found.append(
                    SavedStrategy(name=name, symbol=saved.symbol, tool=tool, input=saved.request)
                )
            except BarbError as error:
                found.append(SavedStrategy(name=name, problem=str(error)))
        return found

    def watch(self, name: str) -> Watched:
        record = open_record(name, self._markets)
        return Watched(standing=standing(record), card=forward_card(record).to_json())

    def together(self, report: Progress) -> CardJson:
        return PlaybookSurvey.of(self._markets, report).together().to_json()

    def save(self, saving: Saving, tried: frozenset[str]) -> str:
        context = ToolContext(self._markets(saving.symbol), tried=tried, others=self._markets)
        return save(saving.name, saving.input, context, replace=saving.replace)
