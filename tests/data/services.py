"""Stand-ins on loopback for Yahoo and Binance, with the limits that the real ones enforce."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pandas as pd
import requests

from tests.data.samples import NEW_YORK

DAY = 86_400


class Service:
    """`script` holds replies (status, headers, body) to give before the usual ones."""

    def __init__(self):
        self.requests, self.script, self.now = [], [], None
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                status, headers, body = service.reply(unquote(url.path), dict(parse_qsl(url.query)))
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, path, query):
        self.requests.append((path, query))
        scripted = self.script.pop(0) if self.script else None
        return scripted or self.usual_reply(path, query)

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Rerouted(requests.Session):
    """Sends every request, whatever its host, to the stand-in."""

    def __init__(self, url):
        super().__init__()
        self.trust_env, self._url = False, url

    def request(self, method, url, **options):
        return super().request(method, self._url + urlsplit(url).path, **options)


class Yahoo(Service):
    LIMITS = {"1m": (30, 8), "5m": (60, 60), "1h": (730, 730)}

    def __init__(self):
        super().__init__()
        self.kind, self.bars, self.splits, self.dividends = "EQUITY", {}, {}, {}
        self.delay = 0  # seconds by which quotes lag
        self.always = None  # a reply to give to every request for a chart

    def reply(self, path, query):
        if "/chart/" not in path:
            return (200, {}, b"crumb") if "crumb" in path else (404, {}, {})
        return super().reply(path, query)

    def usual_reply(self, path, query):
        if self.always:
            return self.always
        if not self.bars:
            return self._error(404, "No data found, symbol may be delisted")
        now, interval = self.now.timestamp(), query["interval"]
        start, end = float(query.get("period1", 0)), float(query.get("period2", now))
        kept, at_once = self.LIMITS.get(interval, (1e6, 1e6))
        if now - start > kept * DAY or end - start > at_once * DAY:
            return self._error(422, f"{interval} data not available for that range")
        result = {"meta": self._meta(interval), "indicators": {"quote": [{}]}}
        bars = self.bars[interval]
        if interval == "1d":
            bars = bars.set_axis((bars.index + pd.Timedelta("9.5h")).tz_localize(NEW_YORK))
        seconds = bars.index.as_unit("s").astype(int)
        if end < seconds[0]:
            return self._error(400, f"Data doesn't exist for startDate = {start}, endDate = {end}")
        asked = (seconds >= start) & (seconds <= min(end, now - self.delay))
        if asked.any():
            result["timestamp"] = seconds[asked].tolist()
            result["indicators"]["quote"] = [bars[asked].to_dict("list")]
            result["events"] = {"splits": self._splits(start), "dividends": self._paid(start, end)}
        return 200, {}, {"chart": {"result": [result], "error": None}}

    def _meta(self, interval):
        today = self.now.tz_convert(NEW_YORK).normalize().timestamp()
        session = {"start": int(today + 9.5 * 3600), "end": int(today + 16 * 3600)}
        return {
            "currency": "USD",
            "instrumentType": self.kind,
            "exchangeTimezoneName": NEW_YORK,
            "regularMarketTime": int(min(self.now.timestamp() - self.delay, session["end"])),
            "currentTradingPeriod": {"regular": {**session, "gmtoffset": 0, "timezone": "EST"}},
            "dataGranularity": interval,
            "priceHint": 2,
            "validRanges": ["1d", "max"],
        }

    def _paid(self, start, end):
        times = {
            int(pd.Timestamp(f"{day} 09:30", tz=NEW_YORK).timestamp()): cash
            for day, cash in self.dividends.items()
        }
        return {
            at: {"date": at, "amount": cash} for at, cash in times.items() if start <= at <= end
        }

    def _splits(self, start):
        events = {}
        for day, (new, old) in self.splits.items():
            at = int(pd.Timestamp(f"{day} 09:30", tz=NEW_YORK).timestamp())
            if at >= start:
                events[at] = {"date": at, "numerator": new, "denominator": old, "splitRatio": ""}
        return events

    def _error(self, status, description):
        error = {"code": "Error", "description": description}
        return status, {}, {"chart": {"result": None, "error": error}}


class Binance(Service):
    def __init__(self):
        super().__init__()
        self.bars, self.archived, self.blocked = None, [], False

    def usual_reply(self, path, query):
        if path.endswith(".zip"):
            return self._archive(path.rpartition("/")[2].removesuffix(".zip"))
        if self.blocked:
            return 451, {}, {"code": 0, "msg": "Service unavailable from a restricted location"}
        if query["symbol"] != "BTCUSDT":
            return 400, {}, {"code": -1121, "msg": "Invalid symbol."}
        start = pd.Timestamp(int(query["startTime"]), unit="ms", tz="UTC")
        page = self.bars[start : self.now][: min(int(query["limit"]), 1_000)]
        rows = [[t.value // 10**6, *map(str, bar), 0] for t, *bar in page.itertuples()]
        return 200, {}, rows

    def _archive(self, name):
        month = name[-7:]
        if month not in self.archived:
            return 404, {}, b"<Error/>"
        bars = self.bars.loc[month]
        times = bars.index.as_unit("us" if month >= "2025" else "ms").astype(int)
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(f"{name}.csv", bars.set_axis(times).assign(x=0).to_csv(header=False))
        return 200, {}, packed.getvalue()
