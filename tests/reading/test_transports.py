"""The official client on every transport and in both protocol eras, and the replaced server's leniencies."""

import json
import subprocess

import anyio
import httpx2
import mcp_types
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.world import ANN, IMESSAGE, TOKEN, Api

RECENT = "resource://messages/recent"
HELLO = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def transport(world, kind):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    if kind == "stdio":
        return StdioServerParameters(command=IMESSAGE, args=["mcp", "--demo"], env=world.env)
    url = world.serve().url
    if kind == "sse":
        return sse_client(f"{url}/sse", headers=headers)
    return streamable_http_client(f"{url}/mcp", http_client=httpx2.AsyncClient(headers=headers, timeout=30))


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore::mcp.MCPDeprecationWarning")
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("kind", ["stdio", "http", "sse"])
async def test_tools_resources_and_subscriptions(world, kind, mode):
    world.store.add(world.ann, "hello", ANN)
    updated = anyio.Event()

    async def on_message(message):
        if isinstance(message, mcp_types.ResourceUpdatedNotification):
            updated.set()

    with anyio.fail_after(30):
        async with Client(transport(world, kind), mode=mode, message_handler=on_message) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert tools["imessage_list_chats"].annotations.read_only_hint
            assert not tools["imessage_send_message"].annotations.read_only_hint
            result = await client.call_tool("imessage_search_messages", {"q": "HELLO", "unknown": 1})
            assert json.loads(result.content[0].text)[0]["sender"] == "Ann Archer"
            unknown = await client.call_tool("pin", {})
            assert (unknown.is_error, unknown.content[0].text) == (True, "Error executing pin: Unknown tool.")
            assert [resource.uri for resource in (await client.list_resources()).resources] == [
                "resource://readme",
                RECENT,
            ]
            assert "imessage_catch_up" in (await client.read_resource("file:///README.md")).contents[0].text

            if client.protocol_version == "2026-07-28":
                async with client.listen(resource_subscriptions=[RECENT]) as subscription:
                    world.store.add(world.ann, "news", ANN)
                    assert (await anext(subscription)).uri == RECENT
            else:
                assert mode == "legacy"
                await client.subscribe_resource(RECENT)
                world.store.add(world.ann, "news", ANN)
                await updated.wait()
            assert json.loads((await client.read_resource(RECENT)).contents[0].text)["messages"][0]["text"] == "news"


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_a_session_at_each_handshake_version(api, version):
    opening = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {**HELLO, "protocolVersion": version}}
    response = api.post("/mcp", json=opening, headers={"Accept": "*/*"})
    assert response.headers["mcp-protocol-version"] == version
    assert f'"protocolVersion":"{version}"' in response.text
    session = {"Mcp-Session-Id": response.headers["mcp-session-id"]}
    assert (
        api.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=session).status_code
        == 202
    )
    assert api.delete("/mcp", headers=session).status_code == 200
    assert api.post("/mcp", json={"jsonrpc": "2.0", "id": 2, "method": "ping"}, headers=session).status_code == 404


def test_the_replaced_servers_leniencies(api):
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert "imessage_list_chats" in api.post("/mcp/anything", json=listing, headers={"Mcp-Session-Id": "unknown"}).text
    assert api.ok("/mcp")["transports"] == ["sse", "streamable-http"]
    assert api.ok("/health")["server"] == api.ok("/discover")["name"] == "imessage-mcp-server"
    assert Api(api.url, None).ok("/health") == {"status": "ok"}
    assert (
        api.post("/messages", json=listing).status_code
        == api.post(f"/messages?sessionId={'0' * 32}", json=listing).status_code
        == 400
    )
    with api.stream("GET", "/sse") as stream:
        assert next(line for line in stream.iter_lines() if line.startswith("data")).startswith(
            "data: /messages?sessionId="
        )
    assert api.post("/mcp", content=b" " * (4 * 1024 * 1024 + 1)).status_code == 413


def test_https(world):
    assert "certs/server.crt" in world.cli("serve", status=1, USE_HTTPS="true").stderr
    (world.home / "certs").mkdir()
    subject = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout certs/server.key -out certs/server.crt"
    subprocess.run(["openssl", *subject.split()], cwd=world.home, check=True, capture_output=True)
    api = world.start(USE_HTTPS="true")
    assert api.url.startswith("https://")
    assert api.ok("/v1/status")["healthy"]


@pytest.mark.parametrize(
    ("headers", "code"), [({"MCP-Protocol-Version": "1999-01-01"}, -32022), ({"Mcp-Method": "tools/list"}, -32020)]
)
def test_headers_that_cannot_be_served(api, headers, code):
    response = api.post("/mcp", json={"jsonrpc": "2.0", "id": 7, "method": "ping"}, headers=headers)
    assert (response.status_code, response.json()["id"], response.json()["error"]["code"]) == (400, 7, code)
