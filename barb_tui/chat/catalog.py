"""What the backend has and can do, and the welcome that tells an empty chat of it."""

from dataclasses import dataclass, field

from barb.contract.backend import (
    Feature,
    FunctionInfo,
    InstrumentInfo,
    Status,
    ToolSchema,
)
from barb.contract.cards import CardRequest
from barb.contract.text import printable
from barb_tui.items import Example, Welcome

_WHY_NOT: dict[Feature, str] = {
    "tools": "This server runs tools only through the model, so ask in words.",
    "bars": "Charts need bars, and this server doesn't send them.",
    "data": "The bars live on the server: import and fetch there, with `barb data`.",
    "models": "The server chooses the model.",
    "key": "The server has its own API key, and yours is never sent to it.",
    "playbook": "This server keeps no playbook.",
    "carry": "This server can't carry a chat over. Start a new one with /new.",
}
_BRING_BARS = {
    "/import FILE": "bring your own bars",
    "/fetch TICKER": "or download some: SPY, or NQ --source databento",
}


@dataclass
class Catalog:
    status: Status = field(default_factory=Status)
    instruments: list[InstrumentInfo] = field(default_factory=list)
    tools: list[ToolSchema] = field(default_factory=list)
    functions: list[FunctionInfo] = field(default_factory=list)

    def why_not(self, feature: Feature) -> str | None:
        return None if feature in self.status.features else _WHY_NOT[feature]

    def instrument(self, symbol: str) -> InstrumentInfo | None:
        wanted = symbol.casefold()
        return next((each for each in self.instruments if each.symbol.casefold() == wanted), None)

    def tool_named(self, name: str) -> ToolSchema | None:
        return next((tool for tool in self.tools if tool.name == name), None)

    def tool_of(self, request: CardRequest | None) -> ToolSchema | None:
        tool = self.tool_named(request.tool) if request else None
        return tool.on_trades(request.input.get("trades")) if tool and request else None

    def tool_for(self, command: str) -> ToolSchema | None:
        return next((tool for tool in self.tools if tool.command == command), None)


def welcome(instrument: InstrumentInfo, catalog: Catalog) -> Welcome:
    has_key, symbol = catalog.status.has_credentials, instrument.symbol
    if instrument.synthetic:
        about = f"{symbol} is a synthetic market: made-up prices to try things on."
    else:
        name = f" ({instrument.name})" if instrument.name not in ("", symbol) else ""
        about = f"Ask about {symbol}{name} in plain language, or use a command."
    starters = [each for each in catalog.status.starters if not catalog.why_not(each.needs)]
    kind = "synthetic" if instrument.synthetic else "real"
    offered = {each.line: each.about for each in starters if each.kind == kind}
    # With a key a question may begin with a digit, so the digits have to stay free.
    keys = ("f5", "f6", "f7", "f8") if has_key else ("1", "2", "3", "4")
    examples = [Example(key, offered[line], line) for key, line in zip(keys, offered, strict=False)]
    tips = [] if catalog.why_not("data") else list(_BRING_BARS.items())
    tips += [(s.line, s.about) for s in starters if s.kind == "tip" and s.line not in offered]
    if not (catalog.why_not("bars") or instrument.synthetic):
        tips.append(("/chart DATE", "see a day's candles"))
    if not has_key and not catalog.why_not("key"):
        tips.append(("/key", "paste a Claude API key, to ask in your own words"))
    elif not has_key:
        where = " on the server" if catalog.why_not("data") else ""
        tips.append(("ANTHROPIC_API_KEY", f"set it{where} and restart, to ask in your own words"))
    return Welcome(printable(about), examples, tips)
