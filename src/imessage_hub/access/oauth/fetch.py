"""Fetching an address that a stranger chose, without letting them reach this Mac or its network."""

import asyncio
import socket
import ssl
from contextlib import suppress
from ipaddress import IPv4Address, ip_address, ip_network
from pathlib import Path

import httpx2

from imessage_hub.core.errors import BadArgument
from imessage_hub.core.lanes import run_in

MAX_BYTES = 16 * 1024
SECONDS = 5.0
_CONNECT_SECONDS = 2.0
_MAC_ROOTS = Path("/etc/ssl/cert.pem")
_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
_SPECIAL = [ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "2002::/16", "3fff::/20")]
"""Some releases of Python call these global."""


def is_public(text: str) -> bool:
    address = ip_address(text)
    if address in _NAT64:  # a network with only IPv6 reaches every IPv4 address this way
        address = IPv4Address(address.packed[-4:])
    if address.is_multicast or any(address in block for block in _SPECIAL):
        return False
    return address.is_global and (address.version == 4 or address in _UNICAST)


async def fetch(url: str) -> bytes:
    """The body of a 200 answer. Every failure reads alike, so that the visitor learns nothing about the network."""
    with suppress(OSError, ValueError, httpx2.HTTPError, httpx2.InvalidURL):  # a timeout is an OSError
        async with asyncio.timeout(SECONDS):
            target = httpx2.URL(url)
            found = await _resolve(target.raw_host.decode()) if target.scheme == "https" else []
            for address in filter(is_public, found):
                with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                    return await _get(target, address)
    raise BadArgument(
        "The client's metadata document could not be fetched. It must be served over HTTPS from a public address, "
        f"without a redirect, within {SECONDS:g} s and {MAX_BYTES:,} bytes."
    )


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))[:8]


async def _get(target: httpx2.URL, address: str) -> bytes:
    """Connects to the very address that was checked. The name is only for TLS and Host, and is not looked up again."""
    headers = {"Host": target.netloc.decode(), "Accept": "application/json", "Accept-Encoding": "identity"}
    pinned, named = target.copy_with(host=address), {"sni_hostname": target.raw_host.decode()}
    trust, timeout = await run_in("files", _trust), httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    async with (
        httpx2.AsyncClient(verify=trust, trust_env=False, follow_redirects=False, timeout=timeout) as client,
        client.stream("GET", pinned, headers=headers, extensions=named) as response,
    ):
        if response.status_code != 200:
            raise ValueError("The answer is not the document.")
        body = b""
        async for piece in response.aiter_raw():  # never decompressed, so a small answer cannot grow
            body += piece
            if len(body) > MAX_BYTES:
                raise ValueError("The document is too large.")
        return body


def _trust() -> ssl.SSLContext:
    """OpenSSL's verifier, because that of macOS follows links in a certificate, which the stranger also chose."""
    context = ssl.create_default_context()
    if _MAC_ROOTS.is_file():  # the Python from python.org has no roots of its own
        context.load_verify_locations(_MAC_ROOTS)
    return context
