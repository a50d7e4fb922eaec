"""The assistant, the tools and the stores behind one interface, for the app and the server."""

import logging

from barb.backend.local import LocalBackend

__all__ = ["LocalBackend"]

# Without a handler, Python would print logged tracebacks over the app's screen.
logging.getLogger("barb").addHandler(logging.NullHandler())
