"""HTTP endpoints on loopback: one that remembers what it was sent, and the base of mocks of JSON APIs."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int
    at: float


class _Server(ThreadingHTTPServer):
    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = self.base = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)


class JsonApi(_Server):
    """A subclass has `answer(path, query, headers, body)`, which gives a status and a JSON value."""

    def __init__(self):
        super().__init__(_JsonHandler)


class Receiver(_Server):
    """`answers` maps a path to a function that gives a status, headers and perhaps a body; other paths get 200."""

    def __init__(self):
        self.requests, self.answers = [], {}
        super().__init__(_Handler)

    def taken(self, path):
        return [json.loads(request.body) for request in self.requests if request.path == path and request.status == 200]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):  # the sender died
            return
        status, headers, *reply = self.server.answers.get(self.path, lambda: (200, {}))()
        self.server.requests.append(Request(self.path, dict(self.headers), body, status, time.time()))
        self.reply(status, headers, *reply)

    def reply(self, status, headers, *reply):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": str(sum(map(len, reply)))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines(reply)

    def log_message(self, *_):
        pass


class _JsonHandler(_Handler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, value = self.server.answer(unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        headers = {"Content-Type": "application/json"} | ({"Retry-After": "0"} if status == 429 else {})
        self.reply(status, headers, json.dumps(value).encode())

    do_POST = do_GET
