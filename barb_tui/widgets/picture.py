"""A widget as an SVG picture, whole, however small the terminal is."""

import asyncio
import io

from rich.console import Console
from rich.segment import Segment, Segments
from textual._compositor import Compositor  # Textual's own export takes only the screen
from textual.widget import Widget

WIDTH = 100  # cells


async def svg_of(widget: Widget, screen: Widget) -> str:
    """Lays the widget out beyond the screen's edge, where it stays until the screen closes."""
    widget.can_focus = widget.can_focus_children = False
    widget.set_styles(f"position: absolute; offset: 200vw 0; width: {WIDTH};")
    widget.styles.background = widget.app.background_colors[1]
    await screen.mount(widget)
    for _ in range(2):  # a title and a chart are drawn once their size is known
        drawn = asyncio.Event()
        widget.call_after_refresh(drawn.set)
        await drawn.wait()
    compositor = Compositor()
    compositor.reflow(widget, widget.outer_size)
    console = Console(width=WIDTH, file=io.StringIO(), color_system="truecolor", record=True)
    for strip in compositor.render_strips():
        console.print(Segments([*strip, Segment.line()]), end="")
    svg = console.export_svg(title="barb", theme=widget.app.ansi_theme)
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)  # or some viewers drop padding
