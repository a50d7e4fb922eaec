"""The tools over the Model Context Protocol. One connection's cards are one saved chat."""

import asyncio
import json
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from barb.assistant.prompt import system_prompt
from barb.backend import LocalBackend
from barb.contract.backend import BackendError, NotFound
from barb.contract.events import Json
from barb.credentials import without_secrets
from barb.tools import tool_definitions

# Clients cut instructions and descriptions at 2,048 characters, so the guidance is a tool's result.
GUIDE = "read_guide"
_INSTRUCTIONS = (
    "Barb runs queries and backtests on the trader's own price bars. In each conversation, call "
    f"{GUIDE} before any other Barb tool: a request written without it often means something "
    "other than what was asked. Give only figures that a result gave, and pass on every Warning."
)
_DIFFERENCES = f"""\
# Through this connection

The trader sees no card here, so give the figures that matter. The cards are saved as a chat, \
which `barb-tui --continue` opens. Nothing checks your figures, so take the more care. Name the \
`symbol` in each call, and call {GUIDE} with it to learn its bars and sessions. The count of \
variants tried runs from when the client started Barb."""
_SYMBOL = {"type": "string", "description": f"A stored symbol, as {GUIDE} lists them."}
_GUIDE = {
    "name": GUIDE,
    "description": "Call this first. It gives the rules of Barb's tools, the expression language, "
    "the stored symbols, and one symbol's bars and sessions.",
    "input_schema": {"type": "object", "properties": {"symbol": _SYMBOL}},
}
# A card is added to Barb's own chats, and nothing of the trader's is changed.
_HINTS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)


class McpConnection:
    def __init__(self, backend: LocalBackend) -> None:
        self._backend = backend
        offered = map(_offered, tool_definitions(each_alone=True))
        self._tools = {tool["name"]: tool for tool in [_GUIDE, *offered]}
        self._chat: str | None = None
        self._one_at_a_time = asyncio.Lock()  # so that each call counts the variants before it

    async def list_tools(self, _context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool(**tool, annotations=_HINTS) for tool in self._tools.values()]
        )

    async def call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        schema = self._tools.get(params.name, {}).get("input_schema", {})
        given = _unquoted(params.arguments or {}, schema)
        try:
            if params.name == GUIDE:
                return _result(await self._guide(given))
            async with self._one_at_a_time:
                return _result(await self._run(context, params.name, given))
        except BackendError as error:
            return _result(f"Error: {error}", is_error=True)

    async def _guide(self, given: Json) -> str:
        data = await self._backend.describe(await self._symbol(given))
        return f"{system_prompt()}\n\n{_DIFFERENCES}\n\n<barb>The data:\n{data}</barb>"

    async def _run(self, context: ServerRequestContext[Any], tool: str, given: Json) -> str:
        fields = self._tools[tool]["input_schema"]["properties"] if tool in self._tools else {}
        on_bars = "symbol" in fields and not given.get("trades")
        if on_bars and not (given.get("symbol") or given.get("saved")):
            raise BackendError(
                f"symbol: Name the bars to use. {GUIDE} lists those that are stored."
            )
        reports: dict[int, asyncio.Task[None]] = {}  # by the work done

        def progress(done: int, total: int) -> None:
            if done > next(reversed(reports), 0):  # the protocol wants it only to rise
                reports[done] = asyncio.create_task(context.session.report_progress(done, total))

        chat = await self._open(given)
        try:
            run, problem = await self._backend.run_and_save(chat, tool, given, progress)
        finally:
            await asyncio.gather(*reports.values())
        symbol = (run.card or {}).get("request", {}).get("symbol")
        heading = f"Symbol: {symbol}" if symbol and on_bars else None
        return "\n".join(filter(None, [heading, run.call.output, problem]))

    async def _open(self, given: Json) -> str:
        """This connection's chat. It is begun again if the trader has deleted it."""
        if self._chat:
            with suppress(NotFound):
                return (await self._backend.conversation(self._chat)).id
        self._chat = (await self._backend.create_conversation(await self._symbol(given))).id
        return self._chat

    async def _symbol(self, given: Json) -> str:
        return str(given.get("symbol") or (await self._backend.instruments())[0].symbol)


def create_server(backend: LocalBackend) -> Server[Any]:
    connection = McpConnection(backend)
    return Server(
        "barb",
        version=version("barb"),
        instructions=_INSTRUCTIONS,
        on_list_tools=connection.list_tools,
        on_call_tool=connection.call_tool,
    )


async def serve_stdio() -> None:
    backend = LocalBackend()
    server = create_server(backend)
    try:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    finally:
        await backend.close()


def _offered(tool: Json) -> Json:
    """A chat in the app has its own symbol, and here each call names one."""
    schema = tool["input_schema"]
    tool = tool | {"description": f"{tool['description']}\n\nCall {GUIDE} before this tool."}
    if "symbol" not in schema["properties"]:
        return tool
    return tool | {
        "input_schema": schema | {"properties": schema["properties"] | {"symbol": _SYMBOL}}
    }


def _unquoted(value: Any, schema: Json) -> Any:
    """Some clients send an object or a list as a string of JSON. Fields for text are left alone."""
    choices = {str(choice.get("type")): choice for choice in schema.get("anyOf", [schema])}
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if {"{": "object", "[": "array"}.get(value.lstrip()[:1], "") in choices:
                value = json.loads(value)
    if isinstance(value, dict):
        fields = choices.get("object", {}).get("properties", {})
        return {k: _unquoted(v, fields[k]) if k in fields else v for k, v in value.items()}
    if isinstance(value, list) and "array" in choices:
        return [_unquoted(item, choices["array"].get("items", {})) for item in value]
    return value


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=without_secrets(text))], is_error=is_error
    )
