"""What the backend has and can do."""

from dataclasses import dataclass, field

from barb.contract.backend import Feature, FunctionInfo, InstrumentInfo, Status, ToolSchema

_WHY_NOT: dict[Feature, str] = {
    "tools": "This server runs tools only through the model, so ask in words.",
    "bars": "Charts need bars, and this server doesn't send them.",
    "data": "The bars live on the server: import and fetch there, with `barb data`.",
    "models": "The server chooses the model.",
    "key": "The server has its own API key, and yours is never sent to it.",
    "playbook": "This server keeps no playbook.",
    "carry": "This server can't carry a chat over. Start a new one with /new.",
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

    def tool_for(self, command: str) -> ToolSchema | None:
        return next((tool for tool in self.tools if tool.command == command), None)
