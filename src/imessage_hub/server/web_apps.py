"""What a browser needs to hear before it lets a page from IMESSAGE_ALLOWED_ORIGINS call this server (CORS)."""

from starlette.datastructures import Headers
from starlette.responses import Response

# The console and the approval page work by cookie, so no other site may read them or post to them.
_AREAS = ("/v1/", "/mcp/", "/.well-known/")
_PATHS = ("/mcp", "/sse", "/messages", "/health", "/discover", "/openapi.json")
_OAUTH = ("/oauth/register", "/oauth/token", "/oauth/revoke")


def is_open_to_web_apps(path: str) -> bool:
    return path.startswith(_AREAS) or path in _PATHS or path in _OAUTH


def sharing_headers(origin: str) -> list[tuple[bytes, bytes]]:
    """Cookies are never allowed, so the page needs a token like any other client."""
    return [
        (b"access-control-allow-origin", origin.encode("latin-1")),
        (b"access-control-expose-headers", b"*"),
        (b"vary", b"Origin"),
    ]


def preflight(headers: Headers) -> Response:
    allowed = {
        "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
        "Access-Control-Allow-Headers": headers.get("access-control-request-headers", "authorization"),
        "Access-Control-Allow-Private-Network": "true",
        "Access-Control-Max-Age": "600",
    }
    return Response(status_code=204, headers=allowed)
