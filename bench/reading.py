"""Every reading operation through every interface, beside the peers in the same run."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from bench.operations import operations
from bench.rig import CACHE, IMESSAGE, ROOT, TOKEN, Http, archive, environment, server, summary, table, timed, usage
from imessage_hub.core.grant import OWNER
from imessage_hub.core.settings import load_settings
from imessage_hub.history import timeline
from imessage_hub.hub import Hub

PEERS = ["imessage-chatdb==0.2.0", "imessage-max==0.4.4"]


def time_peers(home, jobs):
    python, uv = CACHE / "peers/bin/python", os.environ.get("UV", "uv")
    if not python.exists():
        subprocess.run(
            [uv, "venv", "--quiet", "--python", os.environ.get("PEER_PYTHON", ">=3.12"), CACHE / "peers"], check=True
        )
        install = [uv, "pip", "install", "--quiet", "--python", python]
        subprocess.run([*install, "--no-deps", *PEERS], check=True)
        subprocess.run(
            [*install, "phonenumbers", "python-dateutil", "httpx", "beautifulsoup4", "pillow", "pillow-heif"],
            check=True,
        )
    command = [python, "-m", "bench.peers", home / "Library/Messages/chat.db", json.dumps(jobs)]
    return json.loads(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


@contextmanager
def mcp_client(transport):
    """Yields a function that times a tool through the official client, on the client's own event loop."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(transport)) as client:

        async def measure(name, arguments, rounds):
            seconds = []
            for _ in range(rounds + 1):
                started = time.perf_counter()
                result = await client.call_tool(f"imessage_{name}", arguments)
                seconds.append(time.perf_counter() - started)
                assert not result.is_error, result.content[0].text
            return summary(seconds[1:] or seconds), result.content[0].text

        yield lambda name, arguments, rounds=60: portal.call(measure, name, arguments, rounds)


def check(operation, answer):
    if operation.expected is None:
        return
    if isinstance(answer, str | bytes):
        ids = [item.get("msg_id") or item["rowid"] for item in json.loads(answer)]
    elif operation.rest_ids or not operation.expected:
        ids = [operation.rest_ids.get(item["id"], 0) for item in answer["items"]]
    else:
        ids = operation.expected[
            : len(answer["items"])
        ]  # REST orders chats without tapbacks, so only the count compares
    assert sorted(ids) == sorted(operation.expected), f"wrong answer: {operation.name}"


def run(name, with_peers):
    home = archive(name)
    listed, picks = operations(home)
    times = {operation.name: {} for operation in listed}
    env, facts = environment(home), []

    def record(interface, wanted, measure):
        for operation in filter(wanted, listed):
            times[operation.name][interface], answer = measure(operation)
            check(operation, answer)

    def command(*arguments):
        return subprocess.run([IMESSAGE, *map(str, arguments)], env=env, check=True, capture_output=True).stdout

    started = time.perf_counter()
    with mcp_client(StdioServerParameters(command=IMESSAGE, args=["mcp"], env=env)) as call:
        call("list_chats", {}, 0)
        facts.append(("`imessage mcp`: start to first answer", f"{time.perf_counter() - started:.2f} s"))
        facts.append(
            (
                "`imessage mcp`: its first search, which finds nothing",
                f"{call('search_messages', {'query': 'qwertzuiop'}, 0)[0][0] / 1000:.2f} s",
            )
        )
        time.sleep(0.5)
        record("stdio", lambda operation: operation.tool, lambda operation: call(*operation.tool))
        compact = call("get_recent_messages", {"chat": picks["busiest"], "limit": 50, "format": "compact"}, 0)[1]
    (cold, _), _ = timed(lambda: command("search", picks["rare"]), rounds=3)
    facts.append(("`imessage search` for a rare word, with no server", f"{cold / 1000:.2f} s"))

    with server(home) as process:
        facts.append(
            (
                "`imessage serve`: start to listening, and to a warm search",
                f"{process.listening:.2f} s, {process.warm:.2f} s",
            )
        )
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False)
        with mcp_client(streamable_http_client(f"http://127.0.0.1:{process.port}/mcp", http_client=http)) as call:
            record("http", lambda operation: operation.tool, lambda operation: call(*operation.tool))
        rest = Http(process.port)
        record(
            "rest",
            lambda operation: operation.rest,
            lambda operation: timed(lambda: rest.get(operation.rest[0], **operation.rest[1])),
        )
        record(
            "cli",
            lambda operation: operation.cli,
            lambda operation: timed(lambda: command(*operation.cli, "--json"), rounds=5),
        )
        client = f"bench-{time.time_ns()}"
        granted = Http(
            process.port, json.loads(command("token", "create", client, "--chat", picks["small"], "--json"))["token"]
        )
        slowest = max(
            timed(partial(granted.get, path, **query))[0][1]
            for path, query in (("/v1/conversations", {}), ("/v1/messages", {"q": "the"}), ("/v1/catch-up", {}))
        )
        command("token", "revoke", client)
        facts.append(("A one-chat grant: the slowest p95 of list, search and catch-up", f"{slowest:.1f} ms"))
        facts.append(
            ("The server's memory after all this, and its peak", "{mb} MB, {peak_mb} MB".format(**usage(process.pid)))
        )

    hub = Hub(load_settings(environ=env))

    def core():
        with hub.archive.reading(OWNER) as view:
            return timeline.page(view, [picks["small"]], 50)

    (core_ms, _), _ = timed(core, rounds=200)
    hub.close()
    peers = (
        time_peers(home, {operation.name: operation.peers for operation in listed if operation.peers})
        if with_peers
        else {}
    )
    versus = f" (imessage-max: {peers['Last 50, small chat'][1]['ms']:.2f} ms)" if peers else ""
    facts.append(("The core alone: last 50 of a small chat", f"{core_ms:.2f} ms{versus}"))
    versus = f" (imessage-max: {peers['Last 50, busiest chat'][1]['characters']:,})" if peers else ""
    facts.append(("Characters in a compact page of 50", f"{len(compact):,}{versus}"))
    print(f"### {name}\n")
    table(
        ["Operation", "MCP stdio", "MCP HTTP", "REST", "CLI", "chatdb", "max", "chatdb / stdio"],
        [row(operation.name, times[operation.name], peers.get(operation.name, [None, None])) for operation in listed],
    )
    table(["Also", "Result"], facts)


def row(name, times, peers):
    ours = [
        "{:.1f} ({:.1f})".format(*times[interface]) if interface in times else ""
        for interface in ("stdio", "http", "rest")
    ]
    theirs = [f"{peer['ms']:.1f}" if peer else "" for peer in peers]
    ratio = peers[0]["ms"] / times["stdio"][0] if peers[0] else None
    return [
        name,
        *ours,
        f"{times['cli'][0]:.0f}" if "cli" in times else "",
        *theirs,
        f"{ratio:.{0 if ratio > 10 else 1}f}×" if ratio else "",
    ]
