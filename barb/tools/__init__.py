"""The tools that Claude, the command line and slash commands all call."""

from barb.tools.base import ToolContext
from barb.tools.registry import (
    TOOLS,
    reference,
    row_input,
    run_tool,
    tool_definitions,
    tool_schemas,
    warm_up,
)

__all__ = [
    "TOOLS",
    "ToolContext",
    "reference",
    "row_input",
    "run_tool",
    "tool_definitions",
    "tool_schemas",
    "warm_up",
]
