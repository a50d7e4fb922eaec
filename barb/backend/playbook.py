"""The playbook as blocking calls, in the contract's shapes."""

from barb.contract.backend import Progress
from barb.contract.events import CardJson
from barb.contract.playbook import SavedStrategy, Saving, Watched
from barb.errors import BarbError
from barb.expressions.scope import Others
from barb.tools.base import ToolContext
from barb.tools.playbook import files, keeping
from barb.tools.playbook.card import forward_card, standing
from barb.tools.playbook.survey import Seen, survey
from barb.tools.playbook.together import together_card


class Playbook:
    rename, remove = staticmethod(files.rename), staticmethod(files.remove)

    def __init__(self, markets: Others) -> None:
        self._markets = markets

    def strategies(self) -> list[SavedStrategy]:
        found = []
        for name in files.names():
            try:
                saved = files.read(name)
                found.append(SavedStrategy(name=name, symbol=saved.symbol, input=saved.request))
            except BarbError as error:
                found.append(SavedStrategy(name=name, problem=str(error)))
        return found

    def watch(self, name: str) -> Watched:
        record = keeping.opened(name, self._markets)
        return Watched(standing=standing(record), card=forward_card(record).to_json())

    def together(self, report: Progress) -> CardJson:
        found = list(survey(self._markets, report))
        shares = [each.share for each in found if isinstance(each, Seen)]
        return together_card(shares, len(found) - len(shares)).to_json()

    def save(self, saving: Saving, tried: frozenset[str]) -> str:
        context = ToolContext(self._markets(saving.symbol), tried=tried, others=self._markets)
        return keeping.save(saving.name, saving.input, context, replace=saving.replace)
