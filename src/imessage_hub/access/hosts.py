"""The names under which this server may be reached. Any other name may be DNS rebinding, and is refused."""

import ipaddress
import socket
from urllib.parse import urlsplit

from imessage_hub.core.settings import Settings

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def host_name(authority: str) -> str | None:
    """`example.com` of `example.com:8765`."""
    try:
        parts = urlsplit(f"//{authority}")
        plain = parts.netloc == authority and "@" not in authority and (parts.port is None or parts.port > 0)
    except ValueError:
        return None
    return parts.hostname if plain else None


def is_loopback(name: str) -> bool:
    return name.lower() == "localhost" or (_is_address(name) and ipaddress.ip_address(name).is_loopback)


class Hosts:
    def __init__(self, settings: Settings) -> None:
        self._public = settings.public_domain
        self.web_apps = frozenset(settings.allowed_origins)
        self._everywhere = settings.host in ("0.0.0.0", "::")
        self._names = {*LOOPBACK, settings.host.lower(), host_name(settings.public_domain or "localhost")}
        if settings.host not in LOOPBACK:
            machine = socket.gethostname().lower().removesuffix(".local")
            self._names |= {machine, f"{machine}.local"}

    def is_ours(self, authority: str) -> bool:
        name = host_name(authority)
        # DNS rebinding needs a name, so on an open interface any plain address is fine.
        return name is not None and (name in self._names or (self._everywhere and _is_address(name)))

    def allows_origin(self, origin: str, host: str) -> bool:
        scheme, _, authority = origin.lower().partition("://")
        if scheme == "https" and authority == self._public:
            return True
        both_local = host_name(authority) in LOOPBACK and host_name(host) in LOOPBACK
        same_port = authority.rpartition(":")[2] == host.rpartition(":")[2]
        return scheme in ("http", "https") and (authority == host.lower() or (both_local and same_port))

    def base_url(self, scheme: str, host: str) -> str:
        return f"https://{self._public}" if self._public else f"{scheme}://{host.lower()}"

    def is_our_resource(self, url: str) -> bool:
        scheme, _, rest = url.partition("://")
        authority, _, path = rest.partition("/")
        return scheme in ("http", "https") and self.is_ours(authority) and path.rstrip("/") in ("", "mcp", "sse", "v1")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
