"""Takes the waiting and the repeated work out of Textual's pilot, for a process full of apps."""

import asyncio

import textual.app
import textual.pilot
import textual.screen
from textual._compositor import Compositor
from textual._context import active_app
from textual.css.stylesheet import Stylesheet

_MOST_TURNS = 2000  # of the event loop, since a test's own task may never rest
_FRAME_SECONDS = 0.2
_paint = Compositor.render_update


async def at_rest(*_):
    """Until no task can go on and no frame is due. Threads and timers are not waited for."""
    loop, app = asyncio.get_running_loop(), active_app.get()
    for _ in range(_MOST_TURNS):
        await asyncio.sleep(0)
        if loop._ready:
            continue
        if not (app.is_running and app.screen_stack):
            return
        screen = app.screen
        if app._resize_timer:
            await asyncio.sleep(0.002)
        elif screen._update_timer._active.is_set():
            screen._on_timer_update()
        elif screen._compositor._dirty_regions:
            with screen._context():
                _paint(screen._compositor, screen_stack=app._background_screens)
        else:
            return


def _paint_if_whole(compositor, full=False, **how):
    return _paint(compositor, full, **how) if full else None  # a screenshot is asked for in full


def hasten():
    # Textual's pilot sleeps 40 ms a key, or a second while any thread is busy.
    textual.pilot.wait_for_idle = textual.app.wait_for_idle = at_rest
    # Frames are painted when the app comes to rest, and not also on the way there.
    textual.screen.UPDATE_PERIOD = _FRAME_SECONDS
    Compositor.render_update = _paint_if_whole

    parse, parsed = Stylesheet._parse_rules, {}

    def parse_once(sheet, css, **how):
        key = css, *how.items(), *sheet._variables.items()
        if key not in parsed:
            parsed[key] = parse(sheet, css, **how)
        return parsed[key]

    Stylesheet._parse_rules = parse_once
