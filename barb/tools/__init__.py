"""The tools that Claude, the command line and slash commands all call."""

from barb.tools.base import Tool, ToolContext, ToolResult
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
    "Tool",
    "ToolContext",
    "ToolResult",
    "reference",
    "row_input",
    "run_tool",
    "tool_definitions",
    "tool_schemas",
    "warm_up",
]
