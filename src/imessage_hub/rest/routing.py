"""Declaring a /v1 route once, for serving and for the OpenAPI document; reading its input; wording its errors."""

import base64
import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.core import errors
from imessage_hub.core.grant import Grant
from imessage_hub.core.lanes import Lane, run_in
from imessage_hub.core.model import Position
from imessage_hub.core.text import has_control
from imessage_hub.hub import Hub
from imessage_hub.rest import shapes

T = TypeVar("T")
_encode = msgspec.json.Encoder(order="sorted").encode

STATUSES: dict[type[errors.HubError], int] = {
    errors.BadArgument: 400,
    errors.MalformedJson: 400,
    errors.InvalidCursor: 400,
    errors.AmbiguousDestination: 400,
    errors.UnresolvedName: 400,
    errors.Unauthenticated: 401,
    errors.Forbidden: 403,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.BodyTooLarge: 413,
    errors.MediaTooLarge: 413,
    errors.BadContent: 422,
    errors.InvalidDestination: 422,
    errors.UnsafeMedia: 422,
    errors.RateLimited: 429,
    errors.HubError: 500,
    errors.Unsupported: 501,
    errors.ResultUnknown: 502,
    errors.Unavailable: 503,
}


def json_response(value: object, status: int = 200) -> Response:
    return Response(_encode(value), status, media_type="application/json; charset=utf-8")


def status_of(error: errors.HubError) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)


def error_response(error: errors.HubError, request_id: str) -> Response:
    details = [shapes.FieldDetail(field, error.message) for field in error.fields] or None
    response = json_response(
        shapes.Error(error.code, error.message, error.request_id or request_id, details), status_of(error)
    )
    if isinstance(error, errors.RateLimited):
        response.headers["Retry-After"] = str(error.retry_after)
    return response


class Query(Struct, frozen=True):
    name: str
    help: str
    kind: Literal["string", "integer", "boolean"] = "string"
    default: Any = None
    span: tuple[int, int] = (1, 200)
    choices: tuple[str, ...] = ()
    required: bool = False

    def read(self, given: str | None) -> Any:
        if given is None and not self.required:
            return False if self.kind == "boolean" else self.default
        text = given or ""
        if self.kind == "boolean" and text.lower() in ("true", "false", "1", "0"):
            return text.lower() in ("true", "1")
        if self.kind == "integer" and re.fullmatch(r"[0-9]{1,9}", text) and self.span[0] <= int(text) <= self.span[1]:
            return int(text)
        if self.kind == "string" and given is not None and (not self.choices or text in self.choices):
            return text
        wanted = {"boolean": "true or false", "integer": f"a whole number from {self.span[0]} to {self.span[1]}"}
        raise errors.BadArgument(
            f"{self.name} must be {wanted.get(self.kind) or ' or '.join(self.choices) or 'given'}.", self.name
        )


class Call(Struct):
    hub: Hub
    grant: Grant
    request: Request
    request_id: str
    id: str
    query: dict[str, Any]
    raw_body: bytes
    audit: dict[str, object]

    def body(self, shape: type[T]) -> T:
        try:
            document = msgspec.json.decode(self.raw_body, type=dict[str, Any])
            unknown = sorted(document.keys() - set(shape.__struct_fields__))  # type: ignore[attr-defined]
            parsed = msgspec.convert(document, shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            cause = str(error) if isinstance(error, msgspec.DecodeError) else "it is not UTF-8, or nests too deeply"
            raise errors.MalformedJson(f"The body is not the JSON that this route takes: {cause}.") from None
        if unknown and shape is shapes.Send:
            raise errors.BadContent("The body has unknown fields. Check their spelling.", *unknown[:100])
        return parsed

    def cursor(self, identity: str, *filters: object) -> "Cursor":
        """Bound to the route, the database and the filters by a keyed hash, so it holds no search text."""
        binding = self.hub.state.keyed_hash("cursor", _encode([self.request.scope["path"], identity, *filters]))[:24]
        given = self.query["cursor"]
        if given is None:
            return Cursor(binding, None)
        try:
            version, bound_to, date, row = msgspec.json.decode(
                base64.urlsafe_b64decode(given + "=="), type=tuple[int, str, int, int]
            )
        except (ValueError, msgspec.DecodeError):
            version = bound_to = None  # type: ignore[assignment]
        if (version, bound_to) != (1, binding) or not (0 <= date < 2**63 and 0 <= row < 2**63):
            raise errors.InvalidCursor(
                "This cursor is not from this listing with these filters. Start again without it.", "cursor"
            )
        return Cursor(binding, (date, row))


class Cursor(Struct):
    binding: str
    position: Position | None

    def page(self, items: list[T], edge: Position | None) -> shapes.Page[T]:
        """`edge` is None on the last page."""
        token = base64.urlsafe_b64encode(_encode([1, self.binding, *edge])).rstrip(b"=").decode() if edge else None
        return shapes.Page(items, edge is not None, token)


def checked_id(value: str, field: str = "id") -> str:
    if not value or has_control(value):
        raise errors.BadArgument(f"{field} must not be empty or hold control characters.", field)
    return value


class Endpoint(Struct):
    method: str
    path: str
    run: Callable[[Call], object]
    returns: Any
    """A shape, or the media type of a body that is not JSON."""
    query: tuple[Query, ...]
    status: int
    takes: Any
    headers: tuple[Query, ...]
    lane: Lane

    async def serve(self, hub: Hub, request: Request) -> Response:
        given = dict(
            reversed(parse_qsl(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True))
        )
        call = Call(
            hub,
            request.scope["grant"],
            request,
            request.scope["request_id"],
            checked_id(request.path_params["id"]) if request.path_params else "",
            {query.name: query.read(given.get(query.name)) for query in self.query},
            await request.body() if isinstance(self.takes, type) else b"",
            {},
        )
        searches = self.lane == "read" and any(given.get(name) for name in ("q", "has", "sender"))
        return await run_in("search" if searches else self.lane, partial(self._respond, call))

    def _respond(self, call: Call) -> Response:
        with call.hub.audit.action(call.grant, f"{self.method} /v1{self.path}") as call.audit:
            result = self.run(call)
        return result if isinstance(result, Response) else json_response(result, self.status)


ENDPOINTS: list[Endpoint] = []


def endpoint(
    route: str,
    returns: Any,
    *query: Query,
    status: int = 200,
    takes: Any = None,
    headers: tuple[Query, ...] = (),
    lane: Lane | None = None,
) -> Callable[[Callable[[Call], object]], None]:
    """`route` is like `GET /messages/{id}`. The function's docstring becomes its description."""
    method, path = route.split()
    chosen: Lane = lane or ("read" if method == "GET" else "write")
    return lambda run: ENDPOINTS.append(Endpoint(method, path, run, returns, query, status, takes, headers, chosen))
