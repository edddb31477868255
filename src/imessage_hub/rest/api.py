"""The /v1 routes, and the OpenAPI document that is made from the same declarations."""

from functools import cache, partial
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from imessage_hub import __version__
from imessage_hub.hub import Hub
from imessage_hub.outbox.receipt import Receipt
from imessage_hub.rest import events, media, reading, shapes, writing  # noqa: F401 (they declare the endpoints)
from imessage_hub.rest.routing import ENDPOINTS, STATUSES, Endpoint, Query, json_response


def routes(hub: Hub) -> list[BaseRoute]:
    async def serve_document(_: Request) -> Response:
        return json_response(document())

    def path(endpoint: Endpoint) -> str:
        # A chat's GUID is opaque and may hold a slash, which arrives here decoded.
        return "/v1" + endpoint.path.replace("/conversations/{id}", "/conversations/{id:path}")

    served = [Route(path(endpoint), partial(endpoint.serve, hub), methods=[endpoint.method]) for endpoint in ENDPOINTS]
    return [*served, Route("/openapi.json", serve_document)]


@cache
def document() -> dict[str, Any]:
    used = [
        shape
        for endpoint in ENDPOINTS
        for shape in (endpoint.returns, endpoint.takes)
        if shape and not isinstance(shape, str)
    ]
    used += [shapes.Error, Receipt]
    references, components = msgspec.json.schema_components(used, ref_template="#/components/schemas/{name}")

    def content(shape: Any) -> dict[str, Any]:
        if isinstance(shape, str):
            return {"content": {shape: {"schema": {"type": "string", "format": "binary"}}}}
        return {"content": {"application/json": {"schema": references[used.index(shape)]}}}

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in ENDPOINTS:
        responses = {
            str(status): {"description": "An error; see its code and message.", **content(shapes.Error)}
            for status in (*STATUSES.values(), 421)
        }
        if endpoint.lane == "write" and endpoint.status == 200 and "typing" not in endpoint.path:
            responses["202"] = {"description": "It waits for the owner's approval.", **content(Receipt)}
        responses[str(endpoint.status)] = {"description": "Success.", **content(endpoint.returns)}
        if any(query.name == "download" for query in endpoint.query):
            responses["200"]["content"] |= content("*/*")["content"]
        identifier = [Query("id", "A GUID from Messages, or an id from this API.", required=True)] * (
            "{id}" in endpoint.path
        )
        places = (("path", identifier), ("query", endpoint.query), ("header", endpoint.headers))
        paths.setdefault("/v1" + endpoint.path, {})[endpoint.method.lower()] = {
            "operationId": endpoint.run.__name__,
            "summary": endpoint.run.__doc__,
            "parameters": [_parameter(place, query) for place, queries in places for query in queries],
            **({"requestBody": {"required": True, **content(endpoint.takes)}} if endpoint.takes else {}),
            "responses": responses,
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "imessage-hub", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
        "security": [{"bearer": []}],
    }


def _parameter(place: str, query: Query) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": query.kind, **({"enum": query.choices} if query.choices else {})}
    schema |= {"minimum": query.span[0], "maximum": query.span[1]} if query.kind == "integer" else {}
    schema |= {"default": query.default} if query.default else {}
    return {"name": query.name, "in": place, "description": query.help, "required": query.required, "schema": schema}
