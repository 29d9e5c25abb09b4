"""Serves the web page's files, and its own routes under /page. Those change with the page, and are not public."""

from fastapi import FastAPI

from wakeline.api.page import alerts, dataset, drawing, files, job, lists, mutes, pulse, readers, tags, updates
from wakeline.api.page.lag import LagWatch
from wakeline.installation import Installation

ROUTERS = tuple(part.router for part in (alerts, dataset, drawing, job, lists, mutes, pulse, readers, tags, updates))


def add_to(app: FastAPI, installation: Installation) -> None:
    """Give the app the page's files, and the state that its routes need."""
    app.state.lag = LagWatch(installation.kafka)
    app.state.monitors = installation.settings.monitors
    app.state.mutes = installation.settings.alerts.mutes
    files.add_to(app)
