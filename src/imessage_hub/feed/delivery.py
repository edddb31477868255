"""One signed POST to a rule's URL."""

import base64
import hmac
import time
from contextlib import closing, suppress
from functools import cache
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from imessage_hub import __version__
from imessage_hub.feed.rules import RESERVED_HEADERS, SECRET_PREFIX, Rule

if TYPE_CHECKING:
    from ssl import SSLContext

_TIMEOUT = 5


class Webhook(Struct, omit_defaults=True):
    """What a rule's URL receives: ids only. They work in the REST API wherever a GUID does."""

    event: str
    chat_id: int
    newest_msg_id: int
    count: int
    since_msg_id_hint: int
    occurred_at_iso: str
    late: bool = False


def post(rule: Rule, delivery_id: str, payload: Webhook) -> str | None:
    """What went wrong, if anything. The time limit covers everything from the name lookup to the answer's headers."""
    import asyncio

    body = msgspec.json.encode(payload)
    try:
        # Not asyncio.run, which would wait for a name lookup that hangs.
        with closing(asyncio.new_event_loop()) as loop:
            sending = _send(rule.webhook_url, _headers(rule, delivery_id, body), body)
            status = loop.run_until_complete(asyncio.wait_for(sending, _TIMEOUT))
    except Exception as error:  # Its text may quote the URL or a header.
        return type(error).__name__
    return None if 200 <= status < 300 else f"HTTP {status}"


@cache
def _tls() -> "SSLContext":
    import httpx2

    return httpx2.create_ssl_context(trust_env=False)


async def _send(url: str, headers: list[tuple[bytes, bytes]], body: bytes) -> int:
    import httpx2

    # No proxy from the environment, and no redirect: the secret headers go to this URL only.
    async with (
        httpx2.AsyncClient(timeout=None, follow_redirects=False, trust_env=False, verify=_tls()) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        return response.status_code


def _headers(rule: Rule, delivery_id: str, body: bytes) -> list[tuple[bytes, bytes]]:
    headers = {"User-Agent": f"imessage-mcp-server/{__version__}", "Content-Type": "application/json"}
    headers |= {
        name.title(): str(value).strip() for name, value in rule.headers.items() if name.lower() not in RESERVED_HEADERS
    }
    timestamp = str(int(time.time()))
    headers |= {"webhook-id": delivery_id, "webhook-timestamp": timestamp}
    if rule.secret:
        headers["X-Signature-SHA256"] = "sha256=" + hmac.new(rule.secret.encode(), body, "sha256").hexdigest()
        signature = hmac.digest(_standard_key(rule.secret), f"{delivery_id}.{timestamp}.".encode() + body, "sha256")
        headers["webhook-signature"] = "v1," + base64.b64encode(signature).decode()
    return [(name.encode(), value.encode()) for name, value in headers.items()]


def _standard_key(secret: str) -> bytes:
    """Standard Webhooks writes a key as `whsec_` and base64. Any other secret is its own bytes."""
    with suppress(ValueError):
        if secret.startswith(SECRET_PREFIX) and (key := base64.b64decode(secret.removeprefix(SECRET_PREFIX) + "==")):
            return key
    return secret.encode()
