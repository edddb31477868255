"""The /v1 routes. A read that has no route of its own is served under its name."""

from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from imessage_hub.operations import catalog
from imessage_hub.operations.invoker import Invoker
from imessage_hub.rest import events, media, reading, render, rpc, writing  # noqa: F401 (they declare the endpoints)
from imessage_hub.rest.endpoint import ENDPOINTS, Endpoint, Exchange
from imessage_hub.rest.responses import json_response

_SERVED_BY_OTHERS = {"messages", "read", "recent", "attachment"}
"""`GET /messages` and the routes under `/media` do what these do."""


def _by_name(operation: catalog.AnyOperation) -> Endpoint:
    shape, rendered = render.BY_RESULT.get(operation.returns, (operation.returns, lambda _, result: result))

    def answer(exchange: Exchange) -> Any:
        return rendered(exchange, exchange.invoke(operation))

    return Endpoint(f"GET /{operation.name.replace('_', '-')}", operation, answer, {200: shape}, name=operation.name)


def endpoints() -> list[Endpoint]:
    served = {endpoint.operation.name for endpoint in ENDPOINTS} | _SERVED_BY_OTHERS
    return [*ENDPOINTS, *(_by_name(found) for found in catalog.public() if found.name not in served)]


def routes(invoker: Invoker) -> list[BaseRoute]:
    async def serve_document(_: Request) -> Response:
        from imessage_hub.rest.openapi import document

        return json_response(document())

    def path(endpoint: Endpoint) -> str:
        # A chat's GUID is opaque and may hold a slash, which arrives here decoded.
        return "/v1" + endpoint.path.replace("/conversations/{id}", "/conversations/{id:path}")

    return [
        *(Route(path(one), partial(one.serve, invoker), methods=[one.method]) for one in endpoints()),
        Route("/openapi.json", serve_document),
        Route("/python/{name}", partial(rpc.serve, invoker), methods=["POST"]),
    ]
