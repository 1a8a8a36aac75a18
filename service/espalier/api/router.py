"""Declaring routes as FastAPI's router does, but building none until it is needed.

FastAPI makes a schema of each answer as a route is declared, and again as its router is included.
Only the OpenAPI document needs those, and they cost more than importing FastAPI, NumPy and Numba.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypedDict, TypeVar, Unpack

from fastapi import FastAPI, Response, params
from fastapi.routing import APIRoute
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])
Responses = dict[int | str, dict[str, Any]]
Extra = Callable[[], dict[str, Any]]  # Gives a part of the OpenAPI document, when that is written.

_DESCRIPTIVE = ("response_model", "responses", "openapi_extra")


class Details(TypedDict, total=False):
    """FastAPI's own options for a route. An answer is not checked against `response_model`."""

    name: str
    tags: list[str]
    description: str | None
    status_code: int
    dependencies: Sequence[params.Depends]
    response_class: type[Response]
    response_model: Any
    responses: Responses
    openapi_extra: dict[str, Any] | Extra


class Router:
    def __init__(
        self,
        *,
        tags: list[str],
        prefix: str = "",
        dependencies: Sequence[params.Depends] = (),
        responses: Responses | None = None,
    ) -> None:
        self._tags, self._prefix = tags, prefix
        self._dependencies, self._responses = dependencies, responses or {}
        self._routes: list[dict[str, Any]] = []

    def get(self, path: str, **details: Unpack[Details]) -> Callable[[Endpoint], Endpoint]:
        return self._declaring("GET", path, details)

    def post(self, path: str, **details: Unpack[Details]) -> Callable[[Endpoint], Endpoint]:
        return self._declaring("POST", path, details)

    def put(self, path: str, **details: Unpack[Details]) -> Callable[[Endpoint], Endpoint]:
        return self._declaring("PUT", path, details)

    def delete(self, path: str, **details: Unpack[Details]) -> Callable[[Endpoint], Endpoint]:
        return self._declaring("DELETE", path, details)

    def serve_in(self, app: FastAPI, at_once: bool = False) -> None:
        """Add the routes to an application, with just what it takes to answer them."""
        for route in self._routes:
            options = {n: v for n, v in route.items() if n not in _DESCRIPTIVE}
            options["response_model"] = None  # Or FastAPI would make one of the return type.
            app.routes.append(APIRoute(**options) if at_once else _Deferred(options))

    def describe_in(self, app: FastAPI) -> None:
        """Add the routes to an application, with all that its OpenAPI document says of them."""
        for route in self._routes:
            if callable(extra := route.get("openapi_extra")):
                route = route | {"openapi_extra": extra()}
            app.router.add_api_route(**route)

    def _declaring(
        self, method: str, path: str, details: Details
    ) -> Callable[[Endpoint], Endpoint]:
        def declare(endpoint: Endpoint) -> Endpoint:
            route = {
                "methods": [method],
                "path": self._prefix + path,
                "endpoint": endpoint,
                "tags": details.get("tags", self._tags),
                "dependencies": [*self._dependencies, *details.get("dependencies", ())],
                "responses": self._responses | details.get("responses", {}),
            }
            self._routes.append({**details, **route})
            return endpoint

        return declare


class _Deferred(Route):
    """Matches a path, and builds FastAPI's route for its first request, in about a millisecond."""

    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__(options["path"], options["endpoint"], methods=options["methods"])
        self._options = options

    @cached_property
    def _built(self) -> APIRoute:
        return APIRoute(**self._options)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["route"] = self._built
        await self._built.handle(scope, receive, send)
