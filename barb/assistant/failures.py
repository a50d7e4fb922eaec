"""The SDK's errors, in words that say what to do."""

from contextlib import suppress
from urllib.request import getproxies

import anthropic

from barb.assistant.credentials import outranking_variable, without_secrets
from barb.assistant.reply import Failure, context_full
from barb.contract.events import RetryWait
from barb.contract.text import printable

MAX_DETAIL_CHARACTERS = 300

_OVERLOADED = "Claude is overloaded. Try again in a moment."
_RATE_LIMITED = "The API's rate limit was reached."
_SERVER_ERROR = "The API had an error on its side. Try again."
_TOO_LONG = ("prompt is too long", "exceeds the available context size")  # Claude's, llama.cpp's
_BY_STATUS = {
    402: "The API account needs payment. Check its billing at platform.claude.com.",
    403: "These credentials are not allowed to make this request.",
    404: "The API knows no such model or address. Check `model` and `base_url` in the settings.",
    429: _RATE_LIMITED,
    529: _OVERLOADED,
}
# An error in the middle of a stream comes with status 200, so only its type tells.
_BY_TYPE: dict[str | None, str] = {
    "overloaded_error": _OVERLOADED,
    "rate_limit_error": _RATE_LIMITED,
    "api_error": _SERVER_ERROR,
}


def explain(error: anthropic.AnthropicError) -> Failure:
    if isinstance(error, anthropic.APIStatusError):
        return _explain_status(error)
    if isinstance(error, anthropic.APITimeoutError):
        return Failure(f"The API at {error.request.url.host} stopped responding. Try again.")
    if isinstance(error, anthropic.APIConnectionError):
        proxy = " and your proxy," if getproxies().keys() & {"all", "http", "https"} else ""
        return Failure(
            f"The connection to the API at {error.request.url.host} failed. "
            f"Check the network{proxy} and try again."
        )
    if isinstance(error, anthropic.CredentialsError):
        return Failure(f"Can't use the Claude credentials: {_tidy(error)}", "no_credentials")
    return Failure(f"The request to Claude failed: {_tidy(error)}")


def retry_wait(error: anthropic.APIError, usual_seconds: float) -> RetryWait | None:
    """None if the same request would fail again."""
    if isinstance(error, anthropic.APIConnectionError):
        return RetryWait(reason="The API could not be reached.", seconds=usual_seconds)
    if not isinstance(error, anthropic.APIStatusError):
        return None
    status, headers = error.status_code, error.response.headers
    passing = status in (408, 409, 429) or status >= 500
    if not {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
        return None
    seconds = usual_seconds
    with suppress(ValueError):
        if (asked := float(headers.get("retry-after", ""))) > 0:
            seconds = asked
    reasons = {429: _RATE_LIMITED, 529: "Claude is overloaded."}
    return RetryWait(reason=reasons.get(status, "The API had an error."), seconds=seconds)


def _explain_status(error: anthropic.APIStatusError) -> Failure:
    status, detail = error.status_code, _tidy(error.api_message or f"HTTP {error.status_code}")
    # The API has no error code for a full context; only its wording tells.
    if status == 413 or any(words in detail.casefold() for words in _TOO_LONG):
        return context_full()
    if status == 401:
        variable = outranking_variable()
        cure = f"Check {variable}." if variable else "Give a valid key to /key in barb-tui."
        return Failure(f"The API refused the credentials. {cure} ({detail})")
    otherwise = _SERVER_ERROR if status >= 500 else "The API refused the request."
    advice = _BY_STATUS.get(status) or _BY_TYPE.get(error.type, otherwise)
    if advice == _RATE_LIMITED:
        seconds = error.response.headers.get("retry-after", "")
        advice += f" Try again in {seconds} seconds." if seconds.isdecimal() else " Try again soon."
    return Failure(f"{advice} ({detail})")


def _tidy(detail: object) -> str:
    return " ".join(printable(without_secrets(str(detail))).split())[:MAX_DETAIL_CHARACTERS]
