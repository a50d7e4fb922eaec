"""The server as the web front end meets it: plain HTTP."""

import json
import re
import socket
from inspect import signature
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from barb.backend import LocalBackend
from barb.contract.routes import ROUTES
from barb.server.app import MAX_BODY_BYTES, create_server
from harness.scripted_api import Call, Hold, Reply
from tests.assistant.fixtures import COUNT_DAYS, PATIENCE
from tests.contract.validating import problems
from tests.server.serving import TOKEN, running

PAGE = "https://desk.example"
PREFLIGHT = {
    "Origin": PAGE,
    "Access-Control-Request-Method": "POST",
    "Access-Control-Request-Headers": "authorization,content-type",
}


def new_message(http, text="A question"):
    conversation = http.post("/api/conversations", json={"instrument": "DEMO"}).json()
    return {"conversation_id": conversation["id"], "message": text}


def events_of(response):
    """Read as the web front end does: split on blank lines, then an event and one data line."""
    *frames, rest = response.text.split("\n\n")
    assert rest == ""
    found = [re.fullmatch(r"event: (\w+)\ndata: (.*)", f) for f in frames if f[0] != ":"]
    return [{"event": match[1], "data": json.loads(match[2])} for match in found]


def test_a_conversation_from_start_to_deletion(api, http):
    api.script(Reply("Считаю\n\nдни.\u2028", Call("run_query", COUNT_DAYS)), Reply("Twenty."))
    (instrument,) = http.get("/api/instruments").json()
    assert instrument.keys() >= {"symbol", "name", "exchange", "category"}
    created = http.post("/api/conversations", json={"instrument": instrument["symbol"]}).json()
    assert created.keys() == {"id", "title", "instrument", "usage", "created_at", "updated_at"}
    assert http.get("/api/conversations").json() == [created]
    assert http.get("/api/conversations?empty=false").json() == []
    path = f"/api/conversations/{created['id']}"

    stream = http.post("/api/chat/stream", json={"conversation_id": created["id"], "message": "Hi"})
    assert stream.headers["content-type"].startswith("text/event-stream")
    assert b"\r" not in stream.content
    *_, done, persist = events = events_of(stream)
    assert [problems("Event", event) for event in events] == [[]] * len(events)
    assert done["data"]["answer"] == "Считаю\n\nдни.\n\n{{data:0}}\n\nTwenty."

    question, answer = http.get(f"{path}/messages").json()
    keys = {"id", "conversation_id", "role", "content", "data", "usage", "created_at"}
    assert question.keys() >= keys <= answer.keys()
    assert (question["role"], answer["role"]) == ("user", "model")
    assert (answer["id"], answer["data"]) == (persist["data"]["message_id"], done["data"]["data"])
    assert [c["title"] for c in http.get("/api/conversations?instrument=DEMO").json()] == ["Hi"]
    assert http.get("/api/conversations?instrument=NQ").json() == []

    deleted = http.delete(path)
    assert (deleted.status_code, deleted.content) == (204, b"")
    assert http.get("/api/conversations").json() == []


def test_each_route_fits_its_method_and_is_documented():
    manual = (Path(__file__).parents[2] / "docs" / "contract.md").read_text(encoding="utf-8")
    assert "/health`" in manual
    for name, route in ROUTES.items():
        signature(getattr(LocalBackend, name)).bind(*route.signature.parameters)
        assert f"/{route.path.rpartition('/')[2]}`" in manual


def test_all_but_health_needs_the_token(http):
    del http.headers["Authorization"]
    assert http.get("/health").status_code == 200
    wrong = [None, "Bearer", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", "Bearer ключ".encode()]
    for route in ROUTES.values():
        for header in wrong:
            headers = {"Authorization": header} if header else {}
            response = http.request(route.method, route.path, headers=headers)
            assert (response.status_code, list(response.json())) == (401, ["error"])


def test_without_the_token_no_path_method_or_body_gets_another_answer(http):
    del http.headers["Authorization"]
    responses = [
        http.get("/api/nothing"),
        http.get("/api/status/"),
        http.put("/api/status"),
        http.options("/api/chat/stream", headers=PREFLIGHT),
        http.post("/api/chat/stream", content="not JSON"),
        http.post("/api/chat/stream", content=" " * (MAX_BODY_BYTES + 1)),
    ]
    refusal = http.get("/api/status").text
    assert [(each.status_code, each.text) for each in responses] == [(401, refusal)] * 6


def test_bad_requests_get_json_errors_with_fitting_statuses(http):
    message = new_message(http)
    day = {"symbol": "DEMO", "first_day": "2024-03-13", "last_day": "2024-03-13"}
    cases = [
        ("POST", "/api/chat/stream", {**message, "message": ""}, 400, "empty"),
        ("POST", "/api/chat/stream", {**message, "message": "😀" * 10_001}, 400, "10,000"),
        (
            "POST",
            "/api/chat/stream",
            {**message, "message": 5},
            400,
            "message: This takes text, not 5.",
        ),
        ("POST", "/api/chat/stream", {**message, "conversation_id": "../x"}, 404, "no such"),
        ("POST", "/api/chat/stream", None, 400, "body: This is not JSON"),
        ("POST", "/api/conversations", {"instrument": "NQ"}, 400, "No bars are stored"),
        ("POST", "/api/conversations", {"instrument": "../bars"}, 400, "can't be a symbol"),
        ("POST", "/api/bars", {**day, "symbol": "../bars"}, 400, "can't be a symbol"),
        ("GET", "/api/conversations/1/messages", None, 404, "no such"),
        ("POST", "/api/conversations/1/runs", {"tool": "run_query", "input": {}}, 404, "no such"),
        ("DELETE", "/api/conversations/1", None, 404, "no such"),
        ("GET", "/api/nothing", None, 404, "Not Found"),
        ("PUT", "/api/status", {"model": "claude-fable-5-2"}, 405, "Not Allowed"),
    ]
    for method, path, body, status, words in cases:
        response = http.request(method, path, json=body)
        assert (response.status_code, words in response.json()["error"]) == (status, True), words


def test_a_run_cannot_name_a_file(http, tmp_path):
    path = f"/api/conversations/{new_message(http)['conversation_id']}/runs"
    file = tmp_path / "rows.csv"
    for body in [
        {"tool": "run_query", "input": {**COUNT_DAYS, "output": str(file)}},
        {"tool": "import", "input": {"files": [str(file)]}},
    ]:
        assert [event["event"] for event in events_of(http.post(path, json=body))] == ["error"]
    assert not file.exists()


def test_an_oversized_body_is_refused_before_it_is_sent(url, http):
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port), PATIENCE) as connection:
        connection.sendall(
            f"POST /api/chat/stream HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    unannounced = http.post("/api/chat/stream", content=iter([b" " * MAX_BODY_BYTES, b"{}"]))
    assert (unannounced.status_code, "limit" in unannounced.json()["error"]) == (413, True)


def test_a_second_message_is_refused_and_a_client_that_leaves_stops_the_model(api, http):
    hold = Hold()
    api.script(Reply(Call("run_query", COUNT_DAYS)), Reply("Half", hold), Reply("Fine."))
    message = new_message(http)
    path = f"/api/conversations/{message['conversation_id']}"
    with http.stream("POST", "/api/chat/stream", json=message) as stream:
        lines = stream.iter_lines()
        assert "event: text_delta" in lines
        assert http.post("/api/chat/stream", json=message).status_code == 409
        assert http.delete(path).status_code == 409
    assert hold.client_left.wait(PATIENCE)

    assert events_of(http.post("/api/chat/stream", json=message))[-1]["event"] == "persist"
    stopped = http.get(f"{path}/messages").json()[1]
    assert (stopped["content"], len(stopped["data"])) == ("{{data:0}}\n\nHalf", 1)


def test_cors_is_off_unless_origins_are_given(http):
    allow = "access-control-allow-origin"
    assert allow not in http.options("/api/chat/stream", headers=PREFLIGHT).headers
    assert allow not in http.get("/api/conversations", headers={"Origin": PAGE}).headers

    with running(create_server(TOKEN, [PAGE])) as url, httpx.Client(trust_env=False) as page:
        allowed = page.options(f"{url}/api/chat/stream", headers=PREFLIGHT)
        assert (allowed.status_code, allowed.headers[allow]) == (200, PAGE)
        stranger = {**PREFLIGHT, "Origin": "https://other.example"}
        assert allow not in page.options(f"{url}/api/chat/stream", headers=stranger).headers
        refused = page.get(f"{url}/api/conversations", headers={"Origin": PAGE})
        assert (refused.status_code, refused.headers[allow]) == (401, PAGE)
