"""A backend with only the web front end's routes and keys, whose stream a test writes by hand."""

import json
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CARD = {
    "title": "Scripted card",
    "blocks": [{"type": "table", "columns": ["a", "id"], "rows": [{"a": None, "id": 1}]}],
}
USAGE = {"input_tokens": 40, "cache_read_tokens": 900, "cache_write_tokens": 60, "total_cost": 0.01}
RESET, STALL = object(), object()


def frame(name, data):
    return f"event: {name}\ndata: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def conversation(id_, title, day):
    time = f"2025-01-{day}T10:00:00Z"
    heading = {"id": id_, "title": title, "instrument": "NQ", "usage": {"total_cost": None}}
    return {**heading, "created_at": time, "updated_at": time}


def message(id_, role, content, data=None):
    heading = {"id": id_, "conversation_id": 1, "created_at": "2025-01-10T10:00:00Z"}
    return {**heading, "role": role, "content": content, "data": data, "usage": None}


class PlainBackend(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chunks, self.received = [], []
        self.unknown = 404, {"detail": "Not Found"}
        self.answers = {
            "GET /api/instruments": [
                {"symbol": "NQ", "name": "Nasdaq", "exchange": None, "category": "index"}
            ],
            "GET /api/conversations": [conversation(1, "Gaps", 10), conversation(2, "Ranges", 11)],
            "POST /api/conversations": conversation(3, None, 12),
            "GET /api/conversations/1/messages": [
                message(1, "user", "Old question"),
                message(2, "assistant", "Before\n\n{{data:0}}\n\nAfter", [CARD]) | {"usage": USAGE},
            ],
            "DELETE /api/conversations/1": None,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.received.append((self.path, content))
        route = f"{self.command} {self.path.partition('?')[0]}"
        known = route in self.server.answers
        streams = route == "POST /api/chat/stream" and not known
        self.send_response(200 if known or streams else self.server.unknown[0])
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        body = json.dumps(self.server.answers.get(route, self.server.unknown[1])).encode()
        with suppress(OSError):
            for chunk in [*(self.server.chunks if streams else [body]), b""]:
                if chunk is STALL:
                    self.connection.recv(1)
                elif chunk is RESET:
                    self.connection.shutdown(socket.SHUT_RDWR)
                else:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    do_GET = do_POST = do_DELETE = answer
