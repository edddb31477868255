"""JSON answers, and the status of each error."""

import msgspec
from starlette.responses import Response

from imessage_hub.core import errors
from imessage_hub.rest import shapes

encode = msgspec.json.Encoder(order="sorted").encode
INERT = {"Content-Security-Policy": "sandbox; default-src 'none'"}
"""The headers of every file that is served. A stranger's HTML or SVG must never run as one of our pages."""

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
    return Response(encode(value), status, media_type="application/json; charset=utf-8")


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
