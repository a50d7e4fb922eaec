"""Servers on loopback for tests, each on its own thread and event loop."""

import threading
from contextlib import contextmanager

from barb.server.app import listen, url_of

TOKEN = "token-for-tests"


@contextmanager
def running(server):
    """Yields the URL. The socket listens already, so a request need not wait for the start."""
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            thread.join()
