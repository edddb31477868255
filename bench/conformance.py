"""The MCP conformance suite and the inspector, against the demo. Needs Node.js 24."""

import asyncio
import json
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import uvicorn

from bench.rig import IMESSAGE, TOKEN, environment
from imessage_hub.core.settings import load_settings
from imessage_hub.hub import Hub
from imessage_hub.server.app import App

SUITE = ["npx", "--yes", "@modelcontextprotocol/conformance@0.2.0-alpha.12"]
INSPECTOR = ["npx", "--yes", "@modelcontextprotocol/inspector@2.19.0", "--cli"]
ANY_SERVER = ["tools-list", "resources-list", "prompts-list", "dns-rebinding-protection", "server-sse-multiple-streams"]
SCENARIOS = {
    "2025-11-25": [*ANY_SERVER, "server-initialize", "server-session-lifecycle", "ping"],
    "2026-07-28": [*ANY_SERVER, "caching", "http-header-validation", "sep-2164-resource-not-found", "server-stateless"],
}
NEED_FIXTURE_TOOLS = Path(__file__).with_name("conformance-expected.yml")


def serve(home):
    """The real application, with the token added to each request, since the suite cannot send one."""
    app = App(Hub(load_settings(demo=True, environ=environment(home)), long_lived=True))
    listener = socket.create_server(("127.0.0.1", 0))

    async def with_token(scope, receive, send):
        if not any(name == b"authorization" for name, _ in scope["headers"]):
            scope["headers"].append((b"authorization", f"Bearer {TOKEN}".encode()))
        await app.asgi(scope, receive, send)

    async def run():
        async with app.mcp.running():
            await uvicorn.Server(uvicorn.Config(with_token, lifespan="off", log_level="error")).serve([listener])

    threading.Thread(target=lambda: asyncio.run(run()), daemon=True).start()
    return f"http://localhost:{listener.getsockname()[1]}"


def attempts(url, home):
    for version, scenarios in SCENARIOS.items():
        for scenario in scenarios:
            options = ["--scenario", scenario, "--spec-version", version, "--expected-failures", NEED_FIXTURE_TOOLS]
            yield f"{version} {scenario}", [*SUITE, "server", "--url", f"{url}/mcp", *options], ""
    yield (
        "OAuth metadata",
        [*SUITE, "authorization", "--url", url, "--scenario", "authorization-server-metadata-endpoint"],
        "",
    )
    stdio = {"command": IMESSAGE, "args": ["mcp", "--demo"], "env": {"IMESSAGE_DEMO_DIR": home}}
    Path(home, "inspector.json").write_text(json.dumps({"mcpServers": {"demo": stdio}}))
    transports = {
        "stdio": ["--config", "inspector.json", "--server", "demo"],
        "http": [f"{url}/mcp"],
        "sse": [f"{url}/sse"],
    }
    for name, target in transports.items():
        for era in ("legacy", "modern"):
            command = [*INSPECTOR, *target, "--protocol-era", era, "--method"]
            yield f"inspector {name} {era} list", [*command, "tools/list", "--strict"], "imessage_catch_up"
            call = ["tools/call", "--tool-name", "imessage_search_messages", "--tool-arg", "query=plumber"]
            yield f"inspector {name} {era} call", [*command, *call], "Brightwater"


if __name__ == "__main__":
    failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for title, command, expected in attempts(serve(folder), folder):
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
            passed = done.returncode == 0 and expected in done.stdout
            failed += not passed
            print(
                "pass" if passed else "FAIL",
                title,
                "" if passed else f"\n{done.stdout[-3000:]}{done.stderr[-1000:]}",
                flush=True,
            )
    sys.exit(bool(failed))
