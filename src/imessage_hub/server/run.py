"""`imessage serve`: binding the port, starting the background work, and stopping promptly."""

import asyncio
import gc
import logging
import os
import shlex
import socket
import ssl
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import uvicorn

from imessage_hub import __version__
from imessage_hub.core import presence
from imessage_hub.core.errors import BadSetting, HubError
from imessage_hub.core.lanes import run_in
from imessage_hub.core.memory import release_freed_memory, share_one_heap
from imessage_hub.core.settings import Settings
from imessage_hub.hub import Hub
from imessage_hub.operations import health
from imessage_hub.server import socket as owner_socket

if TYPE_CHECKING:
    from imessage_hub.server.app import App

log = logging.getLogger(__name__)
_TIDY_SECONDS = 60
_CERTIFICATE, _KEY = Path("certs/server.crt"), Path("certs/server.key")


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, hub: Hub) -> None:
        super().__init__(config)
        self.hub = hub
        self._exiting = asyncio.Event()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Not passed on to uvicorn, which would raise the signal again before we have cleaned up."""
        self.should_exit = True
        asyncio.get_running_loop().call_soon_threadsafe(self._exiting.set)

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, which is most of what an idle server would cost."""
        while not await self.on_tick(0):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exiting.wait(), 1)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.hub.feed.stop()  # ends event streams and waiting calls
        await super().shutdown(sockets)


def serve(settings: Settings) -> None:
    share_one_heap()
    hub = Hub(settings, long_lived=True)
    hub.state.query("SELECT 1")  # another program's database, or a damaged one, stops us here
    hub.state.keyed_hash("")  # makes the key now, while an error can still stop us
    hub.credentials.require_safe_tokens()
    sys.setswitchinterval(0.001)  # a request should not wait 5 ms at a time behind the index builder
    with closing(hub), _bind(settings) as listener:
        hub.search.start()  # first, so that other processes read chat.db during the long import of the MCP SDK
        from imessage_hub.server.app import App

        app = App(hub)
        server = _Server(_config(app, settings), hub)
        gc.freeze()
        asyncio.run(_run(hub, app, server, listener))


def _config(app: "App", settings: Settings) -> uvicorn.Config:
    config = uvicorn.Config(
        app.asgi,
        interface="asgi3",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=1,
        **_tls(settings),
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise BadSetting(f"{_CERTIFICATE} and {_KEY} are not a certificate and its key ({error.strerror}).") from None
    return config


def _tls(settings: Settings) -> dict[str, Any]:
    if settings.use_https and not (_CERTIFICATE.is_file() and _KEY.is_file()):
        raise BadSetting(f"USE_HTTPS needs {_CERTIFICATE} and {_KEY} under {Path.cwd()}.")
    return {"ssl_certfile": _CERTIFICATE, "ssl_keyfile": _KEY} if settings.use_https else {}


def _bind(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server(
            (settings.host, settings.port), family=family, backlog=1024, dualstack_ipv6=settings.host == "::"
        )
    except (OSError, ValueError, OverflowError) as error:
        raise BadSetting(
            f"Cannot listen on {settings.host} port {settings.port} ({error}). Choose another with PORT or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted sockets inherit it
    return listener


def _index_words(hub: Hub) -> None:
    """Warms `find` and statistics. It waits for the search index first, so that it does not delay that."""
    with suppress(HubError):  # an unreadable database is reported by each read
        hub.search.everything()
        hub.indexed_words()
        hub.statistics.table()


async def _run(hub: Hub, app: "App", server: _Server, listener: socket.socket) -> None:
    settings = hub.settings
    host = {"0.0.0.0": "127.0.0.1", "::": "127.0.0.1"}.get(settings.host, settings.host)
    url = f"http{'s' * settings.use_https}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    hub.ask_owner_at(url, settings.public_domain and f"https://{settings.public_domain}")
    greeting = _greeting(hub, url)
    hub.outbox.tidy()
    hub.outbox.scheduler.start()
    hub.feed.start()
    hub.webhooks.start()
    indexing = threading.Thread(target=_index_words, args=(hub,), name="word-index", daemon=True)
    indexing.start()
    hub.keep_file_texts(after=indexing)
    async with app.mcp.running(), owner_socket.listening(app.invoker) as path:
        here = presence.Presence(
            os.getpid(), url, path, str(settings.chat_db), settings.outbox_variables(), __version__
        )
        with presence.announce(settings.presence_dir, here):
            print(greeting, flush=True)
            tidying = asyncio.create_task(_tidy(hub))
            await server.serve([listener])
            tidying.cancel()


async def _tidy(hub: Hub) -> None:
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        release_freed_memory()
        try:
            await run_in("files", hub.outbox.tidy)
        except Exception as error:
            log.warning("Tidying the outbox failed", exc_info=not isinstance(error, HubError))


def _greeting(hub: Hub, url: str) -> str:
    settings, credentials = hub.settings, hub.credentials
    token, flag = credentials.owner_tokens[0], " --demo" * settings.demo
    if settings.archive:
        flag = f" --archive {shlex.quote(str(settings.archive))}"
    if settings.owner_tokens:
        variable = next(filter(os.environ.get, ("AUTH_TOKEN", "BEARER_TOKEN")), "RELAY_TOKEN")
        where, pasted = "the one that you set", f"${variable}"
    elif settings.demo:
        where, pasted = f"{token} (in {credentials.token_file})", token
    else:
        where, pasted = f"in {credentials.token_file}", f"$(cat {shlex.quote(str(credentials.token_file))})"
    lines = [
        f"imessage-hub serves {'the demo' if settings.demo else settings.archive or 'your Messages'} at {url}",
        f"  MCP      {url}/mcp",
        f"  Console  {url}/ (`imessage console{flag}` logs you in)",
        f"  Token    {where}",
        f'  Try      curl -H "Authorization: Bearer {pasted}" {url}/v1/conversations',
    ]
    try:
        health.disk_access(hub, remember=True)
    except HubError as error:
        lines.append(f"Nothing can be read yet. {error.message}")
    return "\n".join(lines)
