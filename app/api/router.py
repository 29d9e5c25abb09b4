"""A router whose routes may be plain functions of a transaction."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from wakeline.api.inputs import TheDatabase
from wakeline.api.replies import reply
from wakeline.queries.store.database import Database


class Router(APIRouter):
    def reading(self, path: str, method: str = "GET") -> Callable[[Callable[..., object]], None]:
        """Run the function in one transaction, which is its first argument, and send its result as JSON."""

        def add(read: Callable[..., object]) -> None:
            def route(database: Database, **given: Any) -> Response:
                return reply(database.read(partial(read, **given)))

            # FastAPI finds a route's parameters in its signature.
            tx, *others = inspect.signature(read).parameters.values()
            database = tx.replace(name="database", annotation=TheDatabase)
            route.__dict__["__signature__"] = inspect.Signature([database, *others])
            self.add_api_route(path, route, methods=[method], name=read.__name__)

        return add
