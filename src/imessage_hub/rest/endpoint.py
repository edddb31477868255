"""Binding an operation to a /v1 route: reading the request, and wrapping cursors."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.core import errors
from imessage_hub.core.lanes import run_in
from imessage_hub.core.text import has_control
from imessage_hub.formats import wording
from imessage_hub.operations.catalog import AnyOperation
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Binding, Operation, R
from imessage_hub.operations.pages import Messages, Page
from imessage_hub.operations.parameter import Parameter
from imessage_hub.rest import bodies, shapes
from imessage_hub.rest.responses import encode, json_response

T = TypeVar("T")
S = TypeVar("S")

_SPELLING: dict[str, dict[str, Any]] = {"mode": {"name": "search_mode"}, "query": {"name": "q", "aliases": ("query",)}}
_LIMIT = {"default": 50, "most": 200}
_IN_PATH = {
    "conversations": "chat",
    "messages": "message_id",
    "requests": "request_id",
    "media": "media_id",
    "schedules": "schedule_id",
}
"""Which argument the `{id}` after each of these is."""


class Exchange(Struct):
    """One request on its way to an answer."""

    invoker: Invoker
    endpoint: "Endpoint"
    request: Request
    arguments: dict[str, Any]
    body: Any

    @property
    def request_id(self) -> str:
        return str(self.request.scope["request_id"])

    def invoke(self, operation: Operation[..., R], **more: object) -> R:
        """With those of the request's arguments that the operation has."""
        arguments = {one.key: self.arguments[one.key] for one in operation.parameters if one.key in self.arguments}
        if cursor := arguments.get("cursor"):
            bound_to, _, arguments["cursor"] = cursor.partition(".")
            if bound_to != self._listing() or not arguments["cursor"].strip():
                raise _foreign_cursor()
        grant, label = self.request.scope["grant"], f"{self.endpoint.method} /v1{self.endpoint.path}"
        return self.invoker.invoke(operation, grant, arguments | more, label=label, request_id=self.request_id)

    def page(self, found: Page[T], shape: Callable[[T], S]) -> shapes.Page[S]:
        cursor = found.next_cursor and f"{self._listing()}.{found.next_cursor}"
        notes = [found.read_as, found.problem and f"Some are left out. {found.problem}"]
        notes += [wording.UNREAD_FILES] * (isinstance(found, Messages) and found.has_unread_files)
        note = " ".join(filter(None, notes)) or None
        total = found.total if isinstance(found, Messages) else None
        return shapes.Page([shape(item) for item in found.items], found.has_more, cursor, note, total)

    def _listing(self) -> str:
        """A keyed hash binds a cursor to its route and filters, so that it holds no search text."""
        filters = self.arguments | {"cursor": None, "limit": None}
        filters.pop("count", None)  # the total is wanted with the first page, and not with the rest
        return self.invoker.hub.state.keyed_hash("cursor", encode([self.endpoint.path, filters]))[:24]


def _foreign_cursor() -> errors.InvalidCursor:
    return errors.InvalidCursor(
        "This cursor is not from this listing with these filters. Start again without it.", "cursor"
    )


def checked_id(value: str, field: str = "id") -> str:
    if not value.strip() or has_control(value):
        raise errors.BadArgument(f"{field} must not be empty or hold control characters.", field)
    return value


class Endpoint:
    def __init__(
        self,
        route: str,
        operation: AnyOperation,
        answer: Callable[[Exchange], object],
        returns: Mapping[int, Any],
        *,
        name: str,
        errors: Collection[int] = (),
        takes: Any = None,
        headers: Iterable[Parameter] = (),
        changes: Mapping[str, Mapping[str, Any]] = {},
        hide: Collection[str] = (),
        add: Iterable[Parameter] = (),
    ) -> None:
        """`returns` has a shape or a media type for each status, the usual one first; `takes` likewise for the body."""
        self.method, self.path = route.split()
        self.operation, self.name, self.summary = operation, name, answer.__doc__ or operation.summary
        self.returns, self.errors, self.takes, self.headers = returns, errors, takes, list(headers)
        self._answer = answer
        self._writes = operation.offer.needs == "write"
        self._in_path = _IN_PATH[self.path.split("/")[1]] if "{id}" in self.path else None
        # All that a write is told comes in its path, headers or body, except whether it is a dry run.
        hidden = [one.key for one in operation.parameters if self._writes and one.key != "dry_run"]
        spelling = {"limit": _LIMIT, **_SPELLING, **changes}
        self.query = operation.bind(spelling, hide=[*hide, *hidden, self._in_path or ""], add=add)
        self._shape = takes if isinstance(takes, type) else bodies.Options if self._writes and not takes else None

    async def serve(self, invoker: Invoker, request: Request) -> Response:
        given = self._given(request)
        ignored = self.query.unknown(given, refuse=self._writes)
        exchange = Exchange(invoker, self, request, self.query.read(given), None)
        if self._in_path:
            reference = checked_id(request.path_params["id"])
            exchange.arguments[self._in_path] = f"chat:{reference}" if self._in_path == "chat" else reference
        if self._shape:
            exchange.body = self._read_body(await request.body() or (b"" if self.takes else b"{}"))
            exchange.arguments["dry_run"] |= bool(exchange.body.dry_run)
        # A listing that searches nothing must not queue behind searches that wait for the index.
        is_timeline = self.operation.name == "search" and not is_search(exchange.arguments)
        lane = "read" if is_timeline else self.operation.offer.lane
        return await run_in(lane, partial(self._respond, exchange, ignored))

    def _given(self, request: Request) -> dict[str, Any]:
        pairs = parse_qsl(request.scope["query_string"].decode(errors="replace"), keep_blank_values=True)
        given: dict[str, Any] = dict(reversed(pairs))
        for one in filter(lambda one: one.name in given, self.query.parameters):
            values = [value for name, value in pairs if name == one.name]
            if one.kind == list[str] and len(values) > 1:
                given[one.name] = values
            elif one.key in ("limit", "dry_run"):
                # The replaced server refuses a limit of 0, and a bare `?dry_run` must not send.
                given[one.name] = any(map(one.read, values)) if one.key == "dry_run" else one.read(values[0])
            elif one.key == "cursor" and not values[0].strip():
                raise _foreign_cursor()
        return given

    def _read_body(self, raw: bytes) -> Any:
        assert self._shape
        try:
            document = msgspec.json.decode(raw, type=dict[str, Any])
            Binding(Parameter(name, name, str) for name in self._shape.__struct_fields__).unknown(document, refuse=True)  # type: ignore[attr-defined]
            return msgspec.convert(document, self._shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            cause = str(error) if isinstance(error, msgspec.DecodeError) else "it is not UTF-8, or nests too deeply"
            raise errors.MalformedJson(f"The body is not the JSON that this route takes: {cause}.") from None

    def _respond(self, exchange: Exchange, ignored: str | None) -> Response:
        result = self._answer(exchange)
        if isinstance(result, Response):
            if ignored:
                result.headers["X-Note"] = ignored.encode("ascii", "backslashreplace").decode()
            return result
        status = next((status for status, shape in self.returns.items() if shape is type(result)), None)
        if ignored:
            result = msgspec.to_builtins(result)
            result["note"] = " ".join(filter(None, (result.get("note"), ignored)))
        return json_response(result, status or next(iter(self.returns)))


def is_search(arguments: Mapping[str, Any]) -> bool:
    return any(arguments[key] for key in ("query", "sender", "has"))


ENDPOINTS: list[Endpoint] = []


def endpoint(
    route: str, operation: AnyOperation, returns: Any, **more: Any
) -> Callable[[Callable[[Exchange], Any]], None]:
    """`route` is like `GET /messages/{id}`. The function's name is its id, and a docstring replaces the operation's."""
    by_status = returns if isinstance(returns, dict) else {200: returns}
    return lambda answer: ENDPOINTS.append(Endpoint(route, operation, answer, by_status, name=answer.__name__, **more))
