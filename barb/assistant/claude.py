"""One streamed request to the Messages API. Importing this takes seconds: do it in a thread."""

import asyncio
import json
import logging
import os
import re
from collections import defaultdict
from contextlib import suppress
from typing import cast
from urllib.request import getproxies

import anthropic
from anthropic.lib.streaming import AsyncMessageStream
from anthropic.types import MessageParam, ToolParam
from httpx2 import ConnectTimeout, InvalidURL
from pydantic import HttpUrl

from barb.assistant.access import NO_KEY, ApiAccess
from barb.assistant.entries import ReplyText, SystemPrompt
from barb.assistant.history import PAUSED
from barb.assistant.pricing import priced
from barb.contract.backend import BackendError
from barb.contract.events import Emit, Event, Json, RetryWait, TextDelta, ThinkingDelta
from barb.contract.text import printable
from barb.credentials import cleaned
from barb.settings import Settings

MAX_OUTPUT_TOKENS = 64_000  # thinking counts against it
MAX_RETRIES = 2
FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_WAIT_SECONDS = 20
CONNECT_SECONDS = 5
SILENCE_SECONDS = 300
MAX_DETAIL_CHARACTERS = 300

_RATE_LIMITED = "The API's rate limit was reached."
_GARBLED = "Claude's reply arrived garbled, so nothing ran. Try again."
_TOO_LONG = ("prompt is too long", "exceeds the available context size")  # Claude's, llama.cpp's
_CONTEXT_FULL = (
    "This conversation has outgrown what Claude can read at once. It stays saved; "
    "start a new one to go on."
)
_COMPLETE = ("end_turn", "stop_sequence", "tool_use", *PAUSED)
_CUT_SHORT = {
    "max_tokens": "The answer was cut off at the length limit. Ask for less at a time.",
    "schema_enforcement_failed": "Claude's tool call was malformed, so nothing ran. Try again.",
    "server_timeout": "The API ran out of time before the answer was complete. Try again.",
}
_BY_STATUS = {
    402: "The API account needs payment. Check its billing at platform.claude.com.",
    403: "These credentials are not allowed to make this request.",
    404: "The API knows no such model or address. Check `model` and `base_url` in the settings.",
    529: "Claude is overloaded. Try again in a moment.",
}
# An error in the middle of a stream comes with status 200, so only its type tells.
_STATUS_OF_TYPE: dict[str | None, int] = {
    "rate_limit_error": 429,
    "api_error": 500,
    "overloaded_error": 529,
}
_CORRECT_IT = "Correct `base_url` in the settings, or ANTHROPIC_BASE_URL."

logger = logging.getLogger(__name__)


class Claude:
    def __init__(self, settings: Settings, access: ApiAccess, key: str | None) -> None:
        """Raises BackendError if the credentials or the address can't be used."""
        self._effort, self._access = settings.effort, access
        self._workspace = (settings.workspace_id or "").strip()
        _check_address(settings.base_url or os.environ.get("ANTHROPIC_BASE_URL"))
        try:
            self._client = anthropic.AsyncAnthropic(
                api_key=key,
                base_url=settings.base_url or None,
                # A redirect would take the conversation, and maybe the key, to another address.
                http_client=anthropic.DefaultAsyncHttpxClient(follow_redirects=False),
                timeout=anthropic.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS),
                max_retries=0,  # the SDK would wait in silence, and for as long as it is told
            )
        except anthropic.AnthropicError as error:
            raise _explain(error, access.variable) from None
        except (ValueError, InvalidURL):  # their messages may quote the proxy's password
            raise BackendError(
                "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY can't be used. "
                "Write it as http://HOST:PORT or socks5://HOST:PORT."
            ) from None
        key = self._client.api_key or self._client.auth_token or NO_KEY
        if key == NO_KEY and not self._client.credentials:
            if not access.local:
                raise BackendError(access.how_to_add_a_key(), code="no_credentials")
            self._client.api_key = NO_KEY
        if not (key.isascii() and key.isprintable() and key == key.strip()):
            raise BackendError(
                "ANTHROPIC_API_KEY holds a space or a character that no key has. Set it again.",
                code="no_credentials",
            )
        self._messages = self._client.messages  # imports more of the SDK, so not on the event loop

    async def stream(
        self, model: str, prompt: SystemPrompt, messages: list[Json], said: ReplyText, emit: Emit
    ) -> tuple[list[Json], str]:
        """The blocks of a complete reply, and its stop reason. Raises BackendError for any other.

        Its text and cost go into `said` as they come, so they outlive a failure or a cancellation.
        """
        shown, retries = False, 0

        def show(event: Event) -> None:
            nonlocal shown
            shown = True  # so the reply can't be asked for again
            emit(event)

        while True:
            try:
                async with self._messages.stream(
                    model=model,
                    max_tokens=MAX_OUTPUT_TOKENS,
                    system=prompt.system_param,
                    tools=cast(list[ToolParam], prompt.tools),
                    messages=cast(list[MessageParam], messages),
                    thinking={"type": "adaptive", "display": "summarized"},
                    output_config={"effort": self._effort},
                    cache_control={"type": "ephemeral"},
                    workspace_id=self._workspace or anthropic.omit,
                ) as stream:
                    return await _read(stream, None if self._access.local else model, said, show)
            except anthropic.AnthropicError as error:
                if shown or retries == MAX_RETRIES:
                    raise _explain(error, self._access.variable) from None
                wait, retries = _retry_wait(error, FIRST_RETRY_SECONDS * 2**retries), retries + 1
                if isinstance(error, anthropic.AuthenticationError) and self._client.credentials:
                    continue  # the SDK has dropped a profile's stale token, and will get another
                if wait is None or wait.seconds > MAX_RETRY_WAIT_SECONDS:
                    raise _explain(error, self._access.variable) from None
            except (ValueError, LookupError, AttributeError, RuntimeError):
                # The SDK doesn't validate a stream: it trips over what is missing or out of order.
                logger.warning("A reply could not be read", exc_info=True)
                raise BackendError(_GARBLED) from None
            emit(wait)
            await asyncio.sleep(wait.seconds)

    async def close(self) -> None:
        await self._client.close()


def _check_address(url: str | None) -> None:
    try:
        if url is not None:
            HttpUrl(url)
    except ValueError:
        raise BackendError(
            f"The API's address is not a URL like https://api.anthropic.com. {_CORRECT_IT}"
        ) from None


async def _read(
    stream: AsyncMessageStream[None], model: str | None, said: ReplyText, emit: Emit
) -> tuple[list[Json], str]:
    """`model` is the one to price it as, if any. Raises ValueError for a block that can't be sent
    back: the history can't be edited, so that would spoil it for good."""
    tool_inputs: dict[int, str] = defaultdict(str)
    gap, stop_reason = "", None
    async for event in stream:
        if event.type == "text" and event.text:
            delta, gap = gap + printable(event.text), ""
            said.text += delta
            emit(TextDelta(delta=delta))
        elif event.type == "thinking" and event.thinking:
            emit(ThinkingDelta(delta=printable(event.thinking)))
        elif event.type == "content_block_start" and event.content_block.type != "text":
            gap = "\n\n" if said.text else ""
        elif event.type == "content_block_delta" and event.delta.type == "input_json_delta":
            tool_inputs[event.index] += event.delta.partial_json
        elif event.type in ("message_start", "message_delta"):
            said.usage = priced(model, stream.current_message_snapshot.usage)
            stop_reason = stream.current_message_snapshot.stop_reason
    if stop_reason is None or stop_reason not in _COMPLETE:
        raise _why_cut_short(stream, stop_reason)
    # The SDK reads cut-off JSON as a smaller input, which could be a trade without its stop.
    if not all(isinstance(json.loads(text), dict) for text in tool_inputs.values() if text):
        raise ValueError("A tool's input is not an object.")
    blocks = [block.to_dict() for block in stream.current_message_snapshot.content]
    json.dumps(blocks, ensure_ascii=False, allow_nan=False).encode()
    return blocks, stop_reason


def _why_cut_short(stream: AsyncMessageStream[None], stop_reason: str | None) -> BackendError:
    if stop_reason is None and "event-stream" in stream.response.headers.get("content-type", ""):
        return BackendError("The reply ended before it was complete. Try again.")
    if stop_reason is None:
        return BackendError(
            f"The API's address didn't answer as the Messages API does. {_CORRECT_IT}"
        )
    if stop_reason == "model_context_window_exceeded":
        return BackendError(_CONTEXT_FULL, code="context_full")
    if stop_reason == "refusal":
        details = stream.current_message_snapshot.stop_details
        why = printable(details.explanation or details.category or "") if details else ""
        reason = f" ({why})" if why else ""
        return BackendError(f"Claude declined to answer this.{reason}", code="refused")
    unknown = f"The reply stopped for a reason that Barb doesn't know ({stop_reason!r})."
    return BackendError(_CUT_SHORT.get(stop_reason, unknown))


def _explain(error: anthropic.AnthropicError, variable: str | None) -> BackendError:
    """The SDK's error in words that say what to do. `variable` holds the credentials."""
    if isinstance(error, anthropic.APIStatusError):
        return _explain_status(error, variable)
    if isinstance(error, anthropic.APITimeoutError):
        return BackendError(f"The API at {error.request.url.host} stopped responding. Try again.")
    if isinstance(error, anthropic.APIConnectionError):
        proxy = " and your proxy," if getproxies().keys() & {"all", "http", "https"} else ""
        return BackendError(
            f"The connection to the API at {error.request.url.host} failed. "
            f"Check the network{proxy} and try again."
        )
    if isinstance(error, anthropic.CredentialsError):
        return BackendError(
            f"Can't use the Claude credentials: {_tidy(error)}", code="no_credentials"
        )
    return BackendError(f"The request to Claude failed: {_tidy(error)}")


def _retry_wait(error: anthropic.AnthropicError, usual_seconds: float) -> RetryWait | None:
    """None if the same request would fail again."""
    if isinstance(error, anthropic.APITimeoutError) and not isinstance(
        error.__cause__, ConnectTimeout
    ):
        return None  # the user has waited long enough
    if isinstance(error, anthropic.APIConnectionError):
        return RetryWait(reason="The API could not be reached.", seconds=usual_seconds)
    if not isinstance(error, anthropic.APIStatusError) or _hit_spending_cap(error):
        return None
    status, headers = _status(error), error.response.headers
    passing = status in (408, 409, 429) or status >= 500
    if not {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
        return None
    seconds = usual_seconds
    with suppress(ValueError):
        if (asked := float(headers.get("retry-after", ""))) > 0:
            seconds = asked
    reasons = {429: _RATE_LIMITED, 529: "Claude is overloaded."}
    return RetryWait(reason=reasons.get(status, "The API had an error."), seconds=seconds)


def _explain_status(error: anthropic.APIStatusError, variable: str | None) -> BackendError:
    status, detail = _status(error), _tidy(error.api_message or f"HTTP {error.status_code}")
    # The API has no error code for a full context; only its wording tells.
    if status == 413 or any(words in detail.casefold() for words in _TOO_LONG):
        return BackendError(_CONTEXT_FULL, code="context_full")
    if "bound to a different conversation" in detail:
        return BackendError(
            "Claude can't go on in this conversation: the API no longer accepts its earlier "
            "thinking. It stays saved, and /carry in barb-tui goes on in a new one.",
            code="history_refused",
        )
    if _hit_spending_cap(error):
        return BackendError(
            "The API account has reached its spending limit, so trying again won't help. "
            f"Raise the limit at platform.claude.com, or wait until it resets. ({detail})"
        )
    if 300 <= status < 400:
        return BackendError(f"The API's address redirects, which Barb won't follow. {_CORRECT_IT}")
    if status in (400, 401, 403, 404) and re.search("workspace[-_ ]id", detail, re.IGNORECASE):
        return BackendError(f"Set or correct `workspace_id` in the settings. ({detail})")
    if status == 401:
        cure = f"Check {variable}." if variable else "Give a valid key to /key in barb-tui."
        return BackendError(f"The API refused the credentials. {cure} ({detail})")
    if status == 429:
        seconds = error.response.headers.get("retry-after", "")
        when = f"in {seconds} seconds" if seconds.isdecimal() else "soon"
        return BackendError(f"{_RATE_LIMITED} Try again {when}. ({detail})")
    failed = "had an error on its side. Try again." if status >= 500 else "refused the request."
    return BackendError(f"{_BY_STATUS.get(status, f'The API {failed}')} ({detail})")


def _status(error: anthropic.APIStatusError) -> int:
    return _STATUS_OF_TYPE.get(error.type, 200) if error.status_code == 200 else error.status_code


def _hit_spending_cap(error: anthropic.APIStatusError) -> bool:
    """The tier's cap is a 429 with a code, and one that the user set is a 400."""
    signs = ("enforced_spend_limit_reached", "You have reached your specified API usage limits")
    return any(sign in str(error.body) for sign in signs)


def _tidy(detail: object) -> str:
    return " ".join(cleaned(str(detail)).split())[:MAX_DETAIL_CHARACTERS]
