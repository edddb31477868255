"""Client ID metadata documents: a client whose id is the HTTPS address of its own description."""

from collections import defaultdict
from functools import partial
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from imessage_hub.access.clients import Clients
from imessage_hub.access.credentials import Throttle
from imessage_hub.access.oauth.fetch import fetch
from imessage_hub.access.oauth.registry import ClientName, Redirects, Registry, is_safe_redirect
from imessage_hub.core import clock
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.lanes import run_in

_FRESH = 5 * clock.MINUTE
_FETCHES_A_MINUTE = 10
_MAX_URL = 500


class _Document(Struct):
    client_id: str
    redirect_uris: Redirects
    client_name: ClientName | None = None
    client_secret: str | None = None
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: tuple[str, ...] = ()

    @property
    def is_public_client(self) -> bool:
        """ChatGPT prefers a signed assertion, and lists `none` as its other choice."""
        method, others = self.token_endpoint_auth_method, self.token_endpoint_auth_methods_supported
        has_secret = self.client_secret is not None or method.startswith("client_secret")
        return not has_secret and "none" in (method, *others)


class Documents:
    """Only the approval page fetches. The token endpoint uses the copy that is kept as a registration."""

    def __init__(self, registry: Registry, clients: Clients) -> None:
        self._registry = registry
        self._clients = clients
        # Unapproved clients share one allowance. Each approved client has its own, so a flood cannot lock it out.
        self._allowances: defaultdict[str | None, Throttle] = defaultdict(
            partial(Throttle, _FETCHES_A_MINUTE, 60, "fetches of client metadata")
        )

    async def load(self, client_id: str) -> None:
        """Registers the client from its document, if its id is an address and no fresh copy is kept."""
        if "://" in client_id and await run_in("files", partial(self._take_turn, client_id)):
            body = await fetch(client_id)
            await run_in("files", partial(self._keep, client_id, body))

    def _take_turn(self, url: str) -> bool:
        """Whether the document must be fetched. If so, the fetch is counted against the client's allowance."""
        if not _is_document_url(url):
            raise BadArgument(
                "A client id that is an address uses https and has a path, without dot segments, a user or a fragment."
            )
        if abs(clock.now() - self._registry.registered_at(url)) < _FRESH:
            return False
        self._allowances[url if self._clients.find("oauth_id", url) else None].count()
        return True

    def _keep(self, url: str, body: bytes) -> None:
        try:
            document = msgspec.json.decode(body, type=_Document)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise BadArgument("The client's document must be JSON with client_id and 1 to 10 redirect_uris.") from None
        if document.client_id != url:
            raise BadArgument("The client's document must have its own address as client_id.")
        if not document.is_public_client:
            raise BadArgument("The client's document must offer the auth method none, and hold no secret.")
        if not all(map(is_safe_redirect, document.redirect_uris)):
            raise BadArgument("The client's redirects must use https, http on loopback, or an app scheme.")
        self._registry.keep_document(url, document.client_name or urlsplit(url).netloc, document.redirect_uris)


def _is_document_url(url: str) -> bool:
    if len(url) > _MAX_URL or not url.startswith("https://") or not is_safe_redirect(url):
        return False
    path = urlsplit(url).path
    return path not in ("", "/") and not {".", ".."} & set(unquote(path).split("/"))
