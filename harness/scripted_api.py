"""A strict Messages API on loopback that plays scripted replies. It is not a model.

    with ScriptedApi(Reply("Testing.", Call("run_backtest", {...})), Reply("Weak.")) as api:
        ...  # point ANTHROPIC_BASE_URL at api.url and set ANTHROPIC_API_KEY to api.KEY

By hand, `python -m harness.scripted_api` plays `by_keyword` and prints what to export.
"""

import argparse
import json
import re
import select
import socket
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import api_rules

USAGE = {"input_tokens": 100, "output_tokens": 50}


@dataclass
class Think:
    text: str = ""


@dataclass
class Call:
    name: str
    input: dict | str  # a string is sent as it is, to break the JSON


class Hold:
    """The stream waits here until `release` is set or the client leaves."""

    def __init__(self):
        self.reached, self.release, self.client_left = (threading.Event() for _ in range(3))


@dataclass
class Break:
    """The stream ends here: "reset", "eof", or the type of an error event."""

    how: str


@dataclass
class Raw:
    """An event that is sent as it is."""

    name: str
    data: dict


class Reply:
    """Parts are text or any of the above. A reply opens with thinking, like Claude's."""

    def __init__(self, *parts, stop=None, usage=USAGE, details=None, delay=0.0, thinks=True):
        opening = [Think()] if thinks and not any(isinstance(p, Think) for p in parts) else []
        self.parts, self.usage, self.details, self.delay = [*opening, *parts], usage, details, delay
        calls = any(isinstance(part, Call) for part in parts)
        self.stop = stop or ("tool_use" if calls else "end_turn")


@dataclass
class Refuse:
    """An HTTP error in place of a stream."""

    status: int
    type: str = "api_error"
    message: str = "scripted failure"
    retry_after: str | None = "0.001"
    details: dict | None = None
    location: str | None = None  # of a redirect


SPENDING_CAP = Refuse(
    429,
    "rate_limit_error",
    retry_after=None,
    details={"error_code": "enforced_spend_limit_reached"},
)


@dataclass
class Issued:
    blocks: list
    paused: bool


class ScriptedApi(ThreadingHTTPServer):
    """Plays `replies` in order, then asks `fallback(request)` if there is one."""

    KEY = "scripted-key-0123456789"
    workspace = None  # set it if the key spans workspaces
    request_queue_size = 128

    def __init__(self, *replies, fallback=None, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.fallback = list(replies), fallback
        self.requests, self.headers, self.rejections, self.issued = [], [], [], {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def script(self, *replies):
        self.replies += replies

    def use(self, monkeypatch):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", self.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", self.KEY)

    def answer(self, request, headers):
        self.requests.append(request)
        self.headers.append(headers)
        if headers["Authorization"] != f"Bearer {self.KEY}":
            return Refuse(401, "authentication_error", f"invalid key: {headers['Authorization']}")
        if request["model"] not in api_rules.MODELS:
            return Refuse(404, "not_found_error", f"model: {request['model']}")
        try:
            api_rules.check_workspace(headers["anthropic-workspace-id"], self.workspace)
            api_rules.check(request, self.issued)
            api_rules.require(self.replies or self.fallback, "the script has run out")
        except api_rules.Rejected as error:
            self.rejections.append(str(error))
            return Refuse(400, "invalid_request_error", str(error))
        return self.replies.pop(0) if self.replies else self.fallback(request)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:  # the client stopped while asking
            return
        request = json.loads(body)
        reply = self.server.answer(request, self.headers)
        with suppress(ConnectionError):
            if isinstance(reply, Refuse):
                self.refuse(reply)
            else:
                self.stream(request, reply)

    def start(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def refuse(self, refusal):
        error = {"type": refusal.type, "message": refusal.message}
        if refusal.details:
            error["details"] = refusal.details
        headers = {"Retry-After": refusal.retry_after, "Location": refusal.location}
        given = {name: value for name, value in headers.items() if value}
        self.start(refusal.status, {"Content-Type": "application/json", **given})
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def stream(self, request, reply):
        self.start(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        if reply.parts[:1] == [Break("eof")]:
            return self.chunk(b"")
        usage = {**reply.usage, "output_tokens": 1, "output_tokens_details": None}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        self.event("message_start", message={**message, "model": request["model"], "usage": usage})
        issued = Issued([], paused=reply.stop in ("pause_turn", "compaction"))
        for part in reply.parts:
            if isinstance(part, Break):
                return self.break_off(part.how)
            if isinstance(part, Hold):
                self.hold(part)
            elif isinstance(part, Raw):
                self.event(part.name, **part.data)
            else:
                self.block(request, part, issued, reply.delay)
        delta = {"stop_reason": reply.stop, "stop_sequence": None, "stop_details": reply.details}
        self.event("message_delta", delta=delta, usage=reply.usage)
        self.event("message_stop")
        return self.chunk(b"")

    def block(self, request, part, issued, delay):
        if isinstance(part, Think):
            signature = api_rules.sign(request, request["messages"], part.text)
            block = {"type": "thinking", "thinking": part.text, "signature": signature}
            opening = {**block, "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": word} for word in words(part.text)]
            deltas.append({"type": "signature_delta", "signature": signature})
        elif isinstance(part, Call):
            id_ = f"toolu_{uuid.uuid4().hex}"
            block = {"type": "tool_use", "id": id_, "name": part.name, "input": part.input}
            opening = {**block, "input": {}}
            text = part.input if isinstance(part.input, str) else json.dumps(part.input)
            deltas = [{"type": "input_json_delta", "partial_json": word} for word in words(text)]
        else:
            block, opening = {"type": "text", "text": part}, {"type": "text", "text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in words(part)]
        index = len(issued.blocks)
        issued.blocks.append(block)
        if key := block.get("signature") or block.get("id"):
            self.server.issued[key] = issued
        self.event("content_block_start", index=index, content_block=opening)
        for delta in deltas:
            time.sleep(delay)
            self.event("content_block_delta", index=index, delta=delta)
        self.event("content_block_stop", index=index)

    def hold(self, hold):
        hold.reached.set()
        while not hold.release.is_set():
            # The client sends nothing more, so a readable socket is a closed one.
            if select.select([self.connection], [], [], 0.01)[0]:
                hold.client_left.set()
                raise ConnectionResetError

    def break_off(self, how):
        if how == "reset":
            return self.connection.shutdown(socket.SHUT_RDWR)
        if how != "eof":
            self.event("error", error={"type": how, "message": "scripted failure"})
        return self.chunk(b"")

    def event(self, name, **data):
        self.chunk(f"event: {name}\ndata: {json.dumps({'type': name, **data})}\n\n".encode())

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


def words(text):
    return re.findall(r"\s*\S+|\s+", text)


def last_question(request):
    return next(m["content"] for m in request["messages"][::-1] if isinstance(m["content"], str))


def tool_results(request):
    """The results that the request ends with, if it does."""
    blocks = api_rules.blocks_of(request["messages"][-1])
    return [block for block in blocks if block["type"] == "tool_result"]


GAP_FADE = {
    "strategy": {
        "entry": "gap > 50",
        "direction": "short",
        "stop_loss": 20,
        "exit_target": "prev(close)",
    },
    "period": "2024",
    "title": "Gap fade",
}
RANGE_BY_WEEKDAY = {
    "query": {"map": {"dow": "dayofweek()"}, "group_by": "dow", "select": "mean(range)"},
    "title": "Range by weekday",
}


def by_keyword(request, delay=0.0):
    """A reply for any question: a word in it picks the script, and the default is the gap fade."""
    if results := tool_results(request):
        headline = results[0]["content"].splitlines()[0]
        return Reply(f"This is a **scripted** comment. The tool said:\n\n> {headline}", delay=delay)
    question = last_question(request).casefold()
    long_text = "".join(f"Scripted paragraph {n}, to be stopped at will.\n\n" for n in range(60))
    scripts = {
        "weekday": Reply("A scripted query.", Call("run_query", RANGE_BY_WEEKDAY), delay=delay),
        "slow": Reply(Call("run_backtest", GAP_FADE), delay=delay * 10),
        "long": Reply(long_text, delay=delay),
        "mistake": Reply(Call("run_query", {"query": {"where": "clse > 1"}}), delay=delay),
        "break": Reply("A scripted reply that breaks", Break("reset"), delay=delay),
        "overload": Refuse(529, "overloaded_error"),
        "spend": SPENDING_CAP,
        "refuse": Reply("A scripted refusal", stop="refusal", delay=delay),
        "full": Refuse(400, "invalid_request_error", "prompt is too long"),
    }
    opening = Think("Scripted thinking."), "A scripted reply: testing the gap fade."
    default = Reply(*opening, Call("run_backtest", GAP_FADE), delay=delay)
    return next((reply for word, reply in scripts.items() if word in question), default)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Play scripted replies on loopback.")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.04, help="seconds between words")
    options = parser.parse_args()
    api = ScriptedApi(fallback=lambda r: by_keyword(r, options.delay), port=options.port)
    print(f"export ANTHROPIC_BASE_URL={api.url} ANTHROPIC_API_KEY={api.KEY}")
    print("# keywords: weekday slow long mistake break overload spend refuse full", flush=True)
    with suppress(KeyboardInterrupt):
        api.serve_forever()
