"""Commands that serve."""

import hashlib
import signal
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from msgspec import structs

from imessage_hub.cli.access import NO_OPTIONS, GrantOptions
from imessage_hub.cli.context import invoke, invoker, settings
from imessage_hub.cli.screen import print_note
from imessage_hub.core import presence, scratch
from imessage_hub.macos.system import run, this_mac
from imessage_hub.operations import owner
from imessage_hub.operations.invoker import Invoker


def serve(
    *,
    port: Annotated[int | None, Parameter(help="Default: PORT, or 8765.")] = None,
    hostname: Annotated[str | None, Parameter(alias="--host", help="Default: HOST, or 127.0.0.1.")] = None,
    env_file: Annotated[Path | None, Parameter(help="Settings that win over the state folder's .env.")] = None,
) -> None:
    """Serve MCP, REST, events and the console on one port."""
    from imessage_hub.server import run as server

    given = {"PORT": port, "HOST": hostname}
    overrides = {name: str(value) for name, value in given.items() if value is not None}
    loaded = settings(serving=True, env_file=env_file, overrides=overrides)
    if not (env_file or loaded.demo) and Path(".env").is_file() and Path.cwd() != loaded.state_dir.resolve():
        print_note("The .env in this folder is not read. To use it, pass --env-file .env.")
    server.serve(loaded)


def mcp(
    *,
    options: GrantOptions = NO_OPTIONS,
    name: Annotated[str, Parameter(help="Keeps its requests and keys apart. Default: the assistant's own name.")] = "",
) -> None:
    """Serve MCP on standard input and output. By default: all chats, sends to the allowlist."""
    from imessage_hub.mcp.stdio import serve_stdio

    grant = structs.replace(options.grant("stdio", "allow"), assistant=name)
    if grant.chats is not None:  # assistants with different chats must not share requests and keys
        digest = hashlib.sha256(repr(sorted(grant.chats)).encode()).hexdigest()
        grant = structs.replace(grant, client=f"stdio-{digest[:10]}")
    current = invoker().settings
    served = Invoker(current, long_lived=True)
    served.open_archive()
    # On Ctrl-C the MCP SDK would wait for another line of input before it stops, so the process is ended directly.
    signal.signal(signal.SIGINT, scratch.end_process)
    if (current.index_files or current.file_text_db.exists()) and not presence.find(current.presence_dir):
        served.hub.keep_file_texts()
    serve_stdio(served, grant)


def console(*, open: Annotated[bool, Parameter(negative="--no-open", help="Open it in the browser.")] = True) -> None:
    """Open the running server's console, logged in."""
    current, ticket = invoker().settings, invoke(owner.ticket)
    server = presence.find(current.presence_dir)
    url = f"{server.url if server else ''}/login?ticket={ticket}"
    print(f"{url}\nThis link logs you in once, within a minute.")
    if open and (opener := this_mac(current).opener):
        run(opener, url, timeout=10)
