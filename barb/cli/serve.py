"""Barb for other programs: `barb serve` over HTTP, and `barb mcp` over stdio."""

import asyncio
import ipaddress
import logging
import os
import secrets
from contextlib import suppress

import click

from barb.errors import BarbError


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    default=8000,
    type=click.IntRange(0, 65535),
    show_default=True,
    help="0 takes any free port.",
)
@click.option(
    "--origin",
    "origins",
    multiple=True,
    metavar="URL",
    help="Let web pages from this origin call the server. May be repeated.",
)
def serve(host: str, port: int, origins: tuple[str, ...]) -> None:
    """Serve Barb over HTTP, to `barb-tui --server` and to scripts.

    Clients need the token in BARB_TOKEN. If it is not set, one is made and printed.
    """
    from barb.server.app import create_server, listen, url_of
    from barb.settings import load_settings

    load_settings()  # a broken file is one clear line now, not an error on every request
    given = os.environ.get("BARB_TOKEN", "").strip()
    if not (given.isascii() and given.isprintable()):
        raise BarbError("BARB_TOKEN must be printable ASCII, as it travels in an HTTP header.")
    # Secrets in the environment are kept out of saved conversations.
    token = os.environ["BARB_TOKEN"] = given or secrets.token_urlsafe(24)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        click.echo(f"Serving on {url_of(listener)}")
        if not given:
            click.echo(f"BARB_TOKEN={token}")
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            click.echo(
                "Other machines can reach this address, and HTTP shows the token to the network. "
                "Prefer an SSH tunnel or an HTTPS proxy.",
                err=True,
            )
        create_server(token, [origin.rstrip("/") for origin in origins]).run([listener])


@click.command()
def mcp() -> None:
    """Offer Barb's tools over the Model Context Protocol, on standard input and output.

    Claude Desktop or Claude Code starts this command. The cards are saved as a chat for barb-tui.
    """
    from barb.server.mcp_server import serve_stdio
    from barb.settings import load_settings

    load_settings()
    asyncio.run(serve_stdio())
