"""The OpenAPI document, made from the endpoints and their operations."""

from functools import cache
from typing import Any, get_args

import msgspec

from imessage_hub import __version__
from imessage_hub.core import errors
from imessage_hub.feed import journal
from imessage_hub.feed.delivery import Webhook
from imessage_hub.operations.parameter import REQUIRED, About, Parameter
from imessage_hub.rest import shapes
from imessage_hub.rest.api import endpoints
from imessage_hub.rest.endpoint import Endpoint
from imessage_hub.rest.events import STREAM
from imessage_hub.rest.examples import EXAMPLES
from imessage_hub.rest.media import BYTES

_ID = Parameter(
    "id", "id", str, REQUIRED, About("A GUID or row id from Messages, or an id from this API", example="30")
)
_EVENTS = {
    "stream.ready": shapes.StreamReady,
    **{kind: journal.PAYLOADS[kind] for kind in get_args(journal.Kind) if kind != "stream.reset"},
    "stream.reset": shapes.StreamReset,
}
_MEANINGS = {
    200: "Done.",
    201: "Stored.",
    202: "Recorded. Poll the receipt.",
    206: "The part that Range asked for.",
    207: "A receipt for each person.",
    400: "An argument cannot be read.",
    401: "The token is missing, wrong or revoked.",
    403: "The grant or the allowlist does not allow it, or the Origin is foreign.",
    404: "No such thing exists for this client.",
    409: "It conflicts with an earlier request or the state of Messages, or a name fits several.",
    413: "It is too large.",
    416: "The range lies outside the file.",
    421: "The server does not answer to this host name.",
    422: "It is well formed, and impossible.",
    429: "Too many writes, or too many wrong tokens. See Retry-After.",
    500: errors.INTERNAL,
    501: "This Mac cannot do it.",
    502: "Messages may have acted, and chat.db does not show it. Do not repeat it blindly.",
    503: "A database, or Messages, cannot be used now. The message names the cure.",
}


def _errors_of(endpoint: Endpoint) -> set[int]:
    needs, keys = endpoint.operation.offer.needs, {one.key for one in endpoint.query.parameters}
    found = {401, 403, 421, 429, 500, *endpoint.errors}
    found |= {400} if keys or "{id}" in endpoint.path else set()
    found |= {404} if "{id}" in endpoint.path or "chat" in keys else set()
    found |= {409} if "chat" in keys else set()
    found |= {413, 422} if needs == "write" else set()
    return found | ({503} if needs != "nothing" else set())


@cache
def document() -> dict[str, Any]:
    listed = endpoints()
    declared = [shape for one in listed for given in (*one.returns.values(), one.takes) for shape in _each(given)]
    used = [*(shape for shape in declared if not isinstance(shape, str)), shapes.Error, Webhook, *_EVENTS.values()]
    references, components = msgspec.json.schema_components(used, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(used, references, strict=True))
    for example in EXAMPLES:
        components[type(example).__name__]["examples"] = [msgspec.to_builtins(example)]
    components["Event"] = {
        "description": "One server-sent event. Its data is one line of JSON.",
        "oneOf": [
            {
                "title": f"{name.replace('.', ' ').title().replace(' ', '')}Event",
                "type": "object",
                "properties": {"event": {"const": name}, "id": {"type": "string"}, "data": schema_of[shape]},
                "required": ["event", "data"],
            }
            for name, shape in _EVENTS.items()
        ],
    }

    def content(given: Any, *, is_answer: bool = False) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for shape in _each(given):
            if shape == STREAM:
                found[STREAM] = {"schema": {"type": "string"}, "x-itemSchema": {"$ref": "#/components/schemas/Event"}}
            elif shape == BYTES:  # a file comes with its own type
                kinds = (BYTES, "*/*") if is_answer else (BYTES,)
                found |= {kind: {"schema": {"type": "string", "format": "binary"}} for kind in kinds}
            else:
                found["application/json"] = {"schema": schema_of[shape]}
        return {"content": found} if found else {}

    paths: dict[str, dict[str, Any]] = {}
    for one in listed:
        failures = {status: None if status == 416 else shapes.Error for status in sorted(_errors_of(one))}
        places = {"path": [_ID] * ("{id}" in one.path), "query": one.query.parameters, "header": one.headers}
        paths.setdefault("/v1" + one.path, {})[one.method.lower()] = {
            "operationId": one.name,
            "summary": one.summary,
            "parameters": [_parameter(place, given) for place, parameters in places.items() for given in parameters],
            **({"requestBody": {"required": True, **content(one.takes)}} if one.takes else {}),
            "responses": {
                str(status): {"description": _MEANINGS[status], **content(shape, is_answer=True)}
                for status, shape in {**one.returns, **failures}.items()
            },
        }
    delivery = {
        "summary": "Something happened in a chat that a webhook rule names.",
        "requestBody": {"required": True, **content(Webhook)},
        "responses": {"2XX": {"description": "It was received. Anything else is tried again."}},
        "security": [],
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "imessage-hub", "version": __version__},
        "paths": paths,
        "webhooks": {"rule": {"post": delivery}},
        "components": {"schemas": components, "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
        "security": [{"bearer": []}],
    }


def _each(given: Any) -> tuple[Any, ...]:
    return () if given is None else given if isinstance(given, tuple) else (given,)


def _parameter(place: str, parameter: Parameter) -> dict[str, Any]:
    schema = parameter.schema() | ({"minimum": parameter.about.least} if parameter.kind is int else {})
    described = {"name": parameter.name, "in": place, "description": schema.pop("description", ""), "schema": schema}
    example = {} if parameter.about.example is None else {"example": parameter.about.example}
    return described | {"required": parameter.default is REQUIRED} | example
