"""The `api` role: puts the routes together and serves them."""

from __future__ import annotations

import gc
import logging
import socket
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from starlette.types import ASGIApp

from wakeline.api import intake, marquez, page, replies, routes
from wakeline.api.bodies import BodyBudget
from wakeline.api.guard import Guard, is_loopback
from wakeline.common.ready import announce_ready
from wakeline.installation import Installation, open_graph
from wakeline.queries.store.database import Database
from wakeline.schemas.errors import UsageError

log = logging.getLogger(__name__)

ROUTERS = (routes.router, intake.router, marquez.router, *page.ROUTERS)


def run(installation: Installation) -> None:
    """Block and serve until stopped. Raises UsageError if the address can't be used, or needs a token."""
    http = installation.settings.http
    if not (http.is_protected or is_loopback(http.host)):
        raise UsageError(
            f"http.host {http.host} can be reached from other machines, so it needs http.token or http.tokens"
        )
    config = uvicorn.Config(
        create_app(installation),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        lifespan="off",
        timeout_graceful_shutdown=8,
    )
    listener = _listen(http.host, installation.http_port)
    gc.freeze()  # a large answer would otherwise have the collector walk every library's objects
    log.info("serving on %s", installation.http_url)
    announce_ready()  # connections wait in the socket's queue from here on
    uvicorn.Server(config).run([listener])


def create_app(installation: Installation) -> ASGIApp:
    """Build the app. It connects to Kafka or Neo4j only when a request first needs one."""
    app = FastAPI(title="wakeline", version=version("wakeline"), docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.database = Database(installation.neo4j)
    app.state.graph = open_graph(installation, app.state.database)
    app.state.intake = intake.Intake(installation.kafka, installation.require_room)
    app.state.body_budget = BodyBudget()

    @app.get("/health", tags=["wakeline"], openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Whether this process serves. It asks neither Kafka nor Neo4j, and needs no token."""
        return {"status": "ok"}

    for router in ROUTERS:
        app.include_router(router)
    page.add_to(app, installation)
    replies.explain_errors(app)
    replies.complete_openapi(app)
    return Guard(marquez.keeping_slashes(app), installation.settings.http)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UsageError(f"can't listen on {host} port {port}: {error}; check http.host and http.port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
