"""A mock of the USGS event service on loopback."""

import http.server
import threading
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd

MAX_EVENT_COUNT = 20_000
_FILTER_COLUMNS = {"latitude": "latitude", "longitude": "longitude", "magnitude": "mag"}


def make_events(count, start="2018-01-01", end="2021-01-01"):
    """Return `count` events at one location and at random times, in the service's columns."""
    generator = np.random.default_rng(0)
    duration = pd.Timestamp(end) - pd.Timestamp(start)
    times = pd.DatetimeIndex(pd.Timestamp(start) + duration * np.sort(generator.random(count)))
    return pd.DataFrame(
        {
            "time": times.round("ms"),
            "latitude": 38.8,
            "longitude": -122.8,
            "depth": 2.0,
            "mag": generator.exponential(0.4, count).round(2),
            "magType": "md",
            "id": [f"nc{index}" for index in range(count)],
            "place": "The Geysers, CA",
            "type": "earthquake",
        }
    )


def _select_events(events, parameters):
    """Apply a request's filters, order and limit."""
    # Like the service, drop fractions of a second and include both ends.
    start = pd.Timestamp(parameters["starttime"]).floor("s")
    end = pd.Timestamp(parameters["endtime"]).floor("s")
    is_match = events["time"].between(start, end)
    for name, column in _FILTER_COLUMNS.items():
        if f"min{name}" in parameters:
            minimum = float(parameters[f"min{name}"])
            maximum = float(parameters.get(f"max{name}", "inf"))
            is_match &= events[column].between(minimum, maximum)
    matches = events[is_match]
    if parameters.get("orderby") != "time-asc":
        matches = matches[::-1]
    return matches[: int(parameters.get("limit", len(matches)))]


class _RequestHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        parameters = dict(parse_qsl(url.query))
        events = _select_events(self.server.events, parameters)
        if url.path == "/count":
            return self._send_text(200, str(len(events)))
        if len(events) > MAX_EVENT_COUNT:
            return self._send_text(400, f"{len(events)} matching events exceeds search limit")
        self.server.start_times.append(parameters["starttime"])
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "unavailable":
            return self._send_text(503, "busy")
        text = events.assign(time=events["time"].astype(str) + "Z").to_csv(index=False)
        return self._send_text(200, text[: len(text) // 2] if fault == "truncated" else text)

    def _send_text(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextmanager
def serve_events(events, monkeypatch):
    """Serve `events`, point the client at the mock, and yield the server.

    Its `faults` lists "unavailable", "truncated" or None for each coming query, and its
    `start_times` records each query's start.
    """
    with http.server.HTTPServer(("127.0.0.1", 0), _RequestHandler) as server:
        server.events = events
        server.faults = []
        server.start_times = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("FUMAROLE_EVENT_SERVICE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("fumarole.io.seismicity.usgs.RETRY_DELAYS_SECONDS", (0, 0))
        try:
            yield server
        finally:
            server.shutdown()
