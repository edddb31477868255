"""Every reading operation through every interface, beside the peers in the same run."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from unittest.mock import patch

import httpx2
import psutil
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

import imessage_hub
from bench.operations import operations
from bench.rig import (
    CACHE,
    IMESSAGE,
    ROOT,
    TOKEN,
    Http,
    archive,
    environment,
    server,
    summary,
    table,
    timed,
    usage,
    warm_everything,
)

PEERS = ["imessage-chatdb==0.2.0", "imessage-max==0.4.4"]
PEERS_NEED = ["phonenumbers", "python-dateutil", "httpx", "beautifulsoup4", "pillow", "pillow-heif", "fastmcp<3"]


def peers_program(home):
    python, uv = CACHE / "peers/bin/python", os.environ.get("UV", "uv")
    if not python.exists():
        subprocess.run(
            [uv, "venv", "--quiet", "--python", os.environ.get("PEER_PYTHON", ">=3.12"), CACHE / "peers"], check=True
        )
    install = [uv, "pip", "install", "--quiet", "--python", python]
    subprocess.run([*install, "--no-deps", *PEERS], check=True)
    subprocess.run([*install, *PEERS_NEED], check=True)
    env = {"HOME": str(home), "FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
    return StdioServerParameters(command=str(python), args=["-m", "bench.peers"], env=env, cwd=ROOT)


@contextmanager
def mcp_client(transport, **options):
    """Yields a function that times a tool through the official client, on the client's own event loop."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(transport, **options)) as client:

        async def measure(name, arguments, rounds):
            seconds = []
            while len(seconds) <= rounds and (sum(seconds) < 4 or len(seconds) < 4):
                started = time.perf_counter()
                result = await client.call_tool(name, arguments)
                seconds.append(time.perf_counter() - started)
                assert not result.is_error, result.content[0].text
            return summary(seconds[1:] or seconds), result.content[0].text

        yield lambda name, arguments, rounds=60: portal.call(measure, name, arguments, rounds)


def check(operation, answer):
    if operation.expected is None:
        return
    if isinstance(answer, str | bytes):
        ids = [item.get("msg_id") or item["rowid"] for item in json.loads(answer)]
    elif not isinstance(answer, dict):
        ids = [getattr(item, "id", None) or item.chat.id for item in answer.items]
    elif operation.rest_ids or not operation.expected:
        ids = [operation.rest_ids.get(item["id"], 0) for item in answer["items"]]
    else:  # REST orders chats without tapbacks, so only the count compares
        ids = operation.expected[: len(answer["items"])]
    assert sorted(ids) == sorted(operation.expected), f"wrong answer: {operation.name}"


class Reading:
    def __init__(self, name):
        self.home = archive(name)
        self.env = environment(self.home)
        self.operations, self.picks = operations(self.home)
        self.times = {operation.name: {} for operation in self.operations}
        self.facts = {}

    def record(self, column, spelling, measure):
        for operation in self.operations:
            if asked := getattr(operation, spelling):
                self.times[operation.name][column], answer = measure(asked)
                if spelling != "max":
                    check(operation, answer)

    def command(self, *arguments):
        return subprocess.run([IMESSAGE, *map(str, arguments)], env=self.env, check=True, capture_output=True).stdout

    def without_server(self):
        for what, word in (("a rare word", self.picks["rare"]), ("no match", "qwertzuiop")):
            (cold, _), _ = timed(partial(self.command, "search", word), rounds=3)
            self.facts[f"`imessage search` with no server, {what}"] = f"{cold / 1000:.2f} s"

    def over_stdio(self):
        started = time.perf_counter()
        with mcp_client(StdioServerParameters(command=IMESSAGE, args=["mcp"], env=self.env)) as call:
            call("imessage_list_chats", {}, 0)
            self.facts["`imessage mcp`: start to first answer"] = f"{time.perf_counter() - started:.2f} s"
            (first, _), _ = call("imessage_search_messages", {"query": "qwertzuiop"}, 0)
            self.facts["`imessage mcp`: its first search, which finds nothing"] = f"{first / 1000:.2f} s"
            [child] = (one for one in psutil.Process().children() if "mcp" in one.cmdline())
            self.facts["`imessage mcp`: its peak memory until then"] = f"{usage(child.pid)['peak_mb']} MB"
            call("imessage_find", {"query": "dinner"}, 0)
            call("imessage_stats", {}, 0)
            self.record("stdio", "tool", lambda tool: call(*tool))
            page = {"chat": self.picks["busiest"], "limit": 50, "format": "compact"}
            self.facts["Characters in a compact page of 50"] = (
                f"{len(call('imessage_get_recent_messages', page, 0)[1]):,}"
            )

    def with_server(self):
        with server(self.home) as process:
            facts = self.facts
            facts["`imessage serve`: listening, and search warm"] = f"{process.listening:.2f} s, {process.warm:.2f} s"
            warm_everything(process.port)
            warm = usage(process.pid)["mb"]
            http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False)
            with mcp_client(streamable_http_client(f"http://127.0.0.1:{process.port}/mcp", http_client=http)) as call:
                self.record("http", "tool", lambda tool: call(*tool))
            rest = Http(process.port)
            self.record("rest", "rest", lambda route: timed(lambda: rest.get(route[0], **route[1])))
            self.record("cli", "cli", lambda words: timed(lambda: self.command(*words, "--json"), rounds=5))
            facts["A one-chat grant: the slowest p95 of list, search and catch-up"] = f"{self.granted(process):.1f} ms"
            memory = "{}, {mb}, {peak_mb} MB".format(warm, **usage(process.pid))
            facts["Memory with everything warm, after every operation, and at its peak"] = memory

    def granted(self, process):
        name = f"bench-{time.time_ns()}"
        created = self.command("token", "create", name, "--chat", self.picks["small"], "--json")
        client = Http(process.port, json.loads(created)["token"])
        routes = (("/v1/conversations", {}), ("/v1/messages", {"q": "the"}), ("/v1/catch-up", {}))
        slowest = max(timed(partial(client.get, path, **query))[0][1] for path, query in routes)
        self.command("token", "revoke", name)
        return slowest

    def in_process(self, program):
        """`program` runs the peers, if they take part."""
        with ExitStack() as stack:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1, "cwd": ROOT}
            peers = program and subprocess.Popen([program.command, *program.args, "calls"], env=program.env, **pipes)
            stack.enter_context(peers or nullcontext())
            stack.enter_context(patch.dict(os.environ, self.env, clear=True))
            hub = stack.enter_context(imessage_hub.connect())
            hub.find("dinner")
            hub.stats()
            if peers and sys.platform == "linux":  # on one core, because a virtual machine's cores differ in speed
                cores = os.sched_getaffinity(0)
                stack.callback(os.sched_setaffinity, 0, cores)
                for pid in (0, peers.pid):
                    os.sched_setaffinity(pid, {min(cores)})
            for operation in self.operations:
                self.in_turns(operation, partial(getattr(hub, operation.python[0]), **operation.python[1]), peers)

    def in_turns(self, operation, ours, peers):
        """A shared machine changes speed within a minute, so a fair ratio needs both sides timed close together."""
        medians, calls = defaultdict(list), {"chatdb": operation.chatdb, "max": operation.max}
        while len(medians["python"]) < 15 and sum(medians["python"]) < 200:
            (median, _), answer = timed(ours, rounds=20)
            medians["python"].append(median)
            if peers:
                print(json.dumps([*calls.values()]), file=peers.stdin)
                for peer, result in zip([*calls], json.loads(peers.stdout.readline()), strict=True):
                    if result:
                        medians[peer].append(result["ms"])
                        calls[peer] = calls[peer] if result["ms"] < 20 else None  # one turn settles a scan
                        if (peer, operation.name) == ("max", "Last 50, busiest chat"):
                            self.facts["Characters in imessage-max's page of 50"] = f"{result['characters']:,}"
        check(operation, answer)
        self.times[operation.name] |= {column: [statistics.median(times)] for column, times in medians.items()}

    def over_the_peers_stdio(self, program):
        with mcp_client(program, mode="legacy") as call:
            self.record("max stdio", "max", lambda tool: call(*tool))


def run(name, with_peers):
    reading = Reading(name)
    reading.without_server()
    reading.over_stdio()
    reading.with_server()
    program = peers_program(reading.home) if with_peers else None
    reading.in_process(program)
    if program:
        reading.over_the_peers_stdio(program)
    print(f"### {name}\n")
    table(
        ["Operation", "Python", "chatdb", "max", "Ratio", "MCP stdio", "max's MCP", "Ratio", "MCP HTTP", "REST", "CLI"],
        [[operation, *row(times)] for operation, times in reading.times.items()],
    )
    table(["Also", "Result"], reading.facts.items())


def row(times):
    def cell(column, tail=False):
        return figure(times[column][0]) + (f" ({figure(times[column][1])})" if tail else "") if column in times else ""

    def ratio(ours, *theirs):
        fastest = min((times[peer][0] for peer in theirs if peer in times), default=None)
        return f"{figure(fastest / times[ours][0])}×" if fastest else ""

    in_process = [cell("python"), cell("chatdb"), cell("max"), ratio("python", "chatdb", "max")]
    over_mcp = [cell("stdio", tail=True), cell("max stdio"), ratio("stdio", "max stdio")]
    return [*in_process, *over_mcp, cell("http", tail=True), cell("rest", tail=True), cell("cli")]


def figure(number):
    return f"{number:,.{2 if number < 1 else 1 if number < 10 else 0}f}"
