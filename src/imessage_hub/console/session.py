"""The owner's login in a browser: signed cookies, forms that cannot be forged, and pages that stay inert."""

import hmac
import secrets
import time
from functools import cache
from typing import TYPE_CHECKING, Literal
from urllib.parse import parse_qsl

import jwt
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from imessage_hub.access.credentials import Credentials
from imessage_hub.core import clock
from imessage_hub.core.errors import Forbidden
from imessage_hub.core.text import visible

if TYPE_CHECKING:
    from jinja2 import Environment

Area = Literal["oauth", "console"]
_COOKIES: dict[Area, tuple[str, str]] = {"oauth": ("imessage_session", "/oauth"), "console": ("imessage_console", "/")}
_FORM_COOKIE = "imessage_form"
_REMEMBERED, _ONE_VISIT = 30 * 86400, 12 * 3600
# No form-action: browsers apply it to the redirect that ends an OAuth approval.
_POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src data:; "
_POLICY += "base-uri 'none'; frame-ancestors 'none'"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("imessage_hub.console"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["shown"] = lambda text: "\n".join(map(visible, str(text).split("\n")))
    environment.filters["line"] = lambda text: visible(str(text))
    environment.filters["when"] = lambda instant: (clock.local_iso(instant) or "never")[:16].replace("T", " ")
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
        try:
            jwt.decode(
                request.cookies.get(_COOKIES[area][0], ""), self.credentials.login_secret(), ["HS256"], audience=area
            )
        except jwt.InvalidTokenError:
            return False
        return True

    def log_in(self, request: Request, response: Response, area: Area, *, remember: bool) -> None:
        claims = {
            "user": self.credentials.settings.auth_username,
            "aud": area,
            "exp": int(time.time()) + (_REMEMBERED if remember else _ONE_VISIT),
        }
        name, path = _COOKIES[area]
        value = jwt.encode(claims, self.credentials.login_secret(), "HS256")
        response.set_cookie(
            name,
            value,
            _REMEMBERED if remember else None,
            path=path,
            httponly=True,
            samesite="Lax",  # type: ignore[arg-type]
            secure=_is_secure(request),
        )

    def log_out(self, response: Response) -> None:
        for name, path in _COOKIES.values():
            response.delete_cookie(name, path, httponly=True)

    def page(self, request: Request, template: str, status: int = 200, **values: object) -> Response:
        nonce = request.cookies.get(_FORM_COOKIE) or secrets.token_urlsafe(18)
        html = (
            _templates()
            .get_template(template)
            .render(csrf=self._form_token(nonce), demo=self.credentials.settings.demo, **values)
        )
        response = HTMLResponse(html, status, {"Content-Security-Policy": _POLICY})
        if _FORM_COOKIE not in request.cookies:
            response.set_cookie(_FORM_COOKIE, nonce, httponly=True, secure=_is_secure(request))
        return response

    async def form(self, request: Request) -> Form:
        """Only a form that we served to this browser."""
        form, nonce = Form(await request.body()), request.cookies.get(_FORM_COOKIE)
        if not nonce or not hmac.compare_digest(form["csrf"].encode(), self._form_token(nonce).encode()):
            raise Forbidden("This form has expired or came from elsewhere. Reload the page and try again.")
        return form

    def _form_token(self, nonce: str) -> str:
        return hmac.new(self.credentials.login_secret().encode(), nonce.encode(errors="replace"), "sha256").hexdigest()


def _is_secure(request: Request) -> bool:
    return (
        request.scope["scheme"] == "https"
        or request.headers.get("x-forwarded-proto") == "https"
        or request.scope["base"] == f"https://{request.headers['host']}"
    )
