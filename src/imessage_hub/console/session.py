"""The owner's login in a browser: its cookie and key, forms that cannot be forged, and pages that stay inert."""

import hmac
import secrets
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from imessage_hub.access.credentials import Credentials
from imessage_hub.access.logins import Area
from imessage_hub.core import clock
from imessage_hub.core.errors import Forbidden
from imessage_hub.core.text import visible

if TYPE_CHECKING:
    from jinja2 import Environment

_COOKIES: dict[Area, tuple[str, str]] = {"oauth": ("imessage_session", "/oauth"), "console": ("imessage_console", "/")}
_FORM_COOKIE = "imessage_form"
_REMEMBERED, _ONE_VISIT = 30 * 86400, 12 * 3600
# No form-action: browsers apply it to the redirect that ends an OAuth approval.
_POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
_POLICY += "img-src 'self' data:; media-src 'self'; base-uri 'none'; frame-ancestors 'none'"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("imessage_hub.console"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["shown"] = lambda text: "\n".join(map(visible, str(text).split("\n")))
    environment.filters["line"] = lambda text: visible(str(text))
    environment.filters["when"] = lambda instant: clock.local_minute(instant) or "never"
    return environment


class Form(dict[str, str]):
    """A missing field reads as empty."""

    def __init__(self, body: bytes) -> None:
        super().__init__(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))

    def __missing__(self, name: str) -> str:
        return ""


class Sessions:
    def __init__(self, credentials: Credentials) -> None:
        self.credentials = credentials

    def is_owner(self, request: Request, area: Area) -> bool:
        """The cookie and the key must belong to one login. The answer is kept for the page that follows."""
        cookie, key = request.cookies.get(_COOKIES[area][0], ""), request.query_params.get("key", "")
        is_open = self.credentials.logins.is_open(area, cookie, key)
        request.scope["login_key"] = key if is_open else ""
        return is_open

    def log_in(self, request: Request, response: Response, area: Area, key: str, *, remember: bool) -> None:
        name, path = _COOKIES[area]
        if earlier := request.cookies.get(name):
            self.credentials.logins.end(area, earlier)
        value = self.credentials.logins.begin(area, key, _REMEMBERED if remember else _ONE_VISIT)
        response.set_cookie(
            name,
            value,
            _REMEMBERED if remember else None,
            path=path,
            httponly=True,
            samesite="Lax",  # type: ignore[arg-type]
            secure=_is_secure(request),
        )

    def log_out(self, request: Request, response: Response, *areas: Area) -> None:
        for area in areas:
            name, path = _COOKIES[area]
            if cookie := request.cookies.get(name):
                self.credentials.logins.end(area, cookie)
            response.delete_cookie(name, path, httponly=True)

    def page(
        self, request: Request, template: str, status: int = 200, *, asks_login: bool = False, **values: object
    ) -> Response:
        """With `asks_login`, a browser that has a login's cookie first tries again with the key that it has stored."""
        nonce = request.cookies.get(_FORM_COOKIE) or new_key()
        area: Area = "oauth" if request.scope["path"].startswith("/oauth/") else "console"
        values |= {
            "csrf": self._form_token(nonce),
            "demo": self.credentials.settings.demo,
            "is_archive": bool(self.credentials.settings.archive),
            "path": request.scope["path"],
            "area": area,
            "login_key": request.scope.get("login_key", ""),
            "resume": asks_login and request.method == "GET" and _COOKIES[area][0] in request.cookies,
        }
        html = _templates().get_template(template).render(values)
        response = HTMLResponse(html, status, {"Content-Security-Policy": _POLICY})
        if _FORM_COOKIE not in request.cookies:
            response.set_cookie(_FORM_COOKIE, nonce, httponly=True, secure=_is_secure(request))
        return response

    async def form(self, request: Request) -> Form:
        """The posted form. It is refused unless this server gave it to this browser."""
        form, nonce = Form(await request.body()), request.cookies.get(_FORM_COOKIE)
        if not nonce or not hmac.compare_digest(form["csrf"].encode(), self._form_token(nonce).encode()):
            raise Forbidden("This form has expired or came from elsewhere. Reload the page and try again.")
        return form

    def _form_token(self, nonce: str) -> str:
        return self.credentials.logins.sign("form", nonce)


def new_key() -> str:
    return secrets.token_urlsafe(24)


def _is_secure(request: Request) -> bool:
    return (
        request.scope["scheme"] == "https"
        or request.headers.get("x-forwarded-proto") == "https"
        or request.scope["base"] == f"https://{request.headers['host']}"
    )
