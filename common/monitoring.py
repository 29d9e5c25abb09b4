"""A role's own HTTP port: /metrics, /health and /ready. Light to import."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from wakeline.common import ready
from wakeline.schemas.config import Section
from wakeline.schemas.errors import UsageError


class MetricsSettings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65_500)] = 0  # none; `up` counts on from it, one for each role


def serve(settings: MetricsSettings) -> None:
    """Answer in the background until the process ends, if a port is set."""
    if not settings.port:
        return
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    from wakeline.common.metrics import exposition

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = _answer(self.path.partition("?")[0], exposition)
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

        def handle_error(self, *_: Any, **__: Any) -> None:
            pass  # a scraper that hung up

    try:
        server = Server((settings.host, settings.port), Handler)
    except OSError as error:
        problem = f"can't listen on {settings.host}:{settings.port}: {error.strerror}"
        raise UsageError(f"{problem}. Free that port, or set metrics.port to another") from None
    threading.Thread(target=server.serve_forever, args=(3600,), name="monitoring", daemon=True).start()


def _answer(path: str, exposition: Callable[[], bytes]) -> tuple[int, bytes]:
    if path == "/metrics":
        return 200, exposition()
    if path == "/ready" and not ready.READY.is_set():
        return 503, b"starting\n"
    return (200, b"ok\n") if path in ("/health", "/ready") else (404, b"try /metrics, /health or /ready\n")
