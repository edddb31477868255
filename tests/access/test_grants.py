"""Nothing opens without a token, and a grant binds every route and tool that the application has."""

import base64
import json
import re

import pytest

from imessage_hub.access import audit
from imessage_hub.rest.api import endpoints
from imessage_hub.simulator import blobs
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from tests.world import ANN, BOB, STRANGER, TOKEN, Api, ToolError, ago, error_of, eventually, path_id

METADATA = ["/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource"]
OPEN = {"/", "/login", "/health", "/discover", "/static/style.css", "/static/live.js", f"{METADATA[1]}/sse"}
OPEN |= {"/static/login.js", "/static/conversation.css"}
OPEN |= {"/static/archive.css", "/static/archive.js", "/static/approval.css"}
OPEN |= {f"/oauth/{name}" for name in ("register", "authorize", "token", "revoke", "logout")}
OPEN |= {form for path in METADATA for form in (path, f"{path}/mcp", f"/mcp{path}")}


def test_every_route_is_closed_unless_listed(world, api):
    anonymous, walked = Api(api.url, None), set()
    for route in world.app.routes:
        path = re.sub(r"\{.*?\}", "x", route.path)
        for method in route.methods:
            status = anonymous.request(method, path, params={"token": TOKEN}).status_code
            assert status == 401 or path in OPEN, (method, path)
            assert anonymous.request(method, path, headers={"Host": "evil.example.com"}).status_code == 421
            assert anonymous.request(method, path, headers={"Origin": "https://evil.example.com"}).status_code == 403
            walked.add(path)
    assert walked > OPEN
    for path in (
        "/nowhere",
        "/health/",
        "/health/../v1/status",
        "//v1/status",
        "/oauth/x",
        "/mcp/.well-known/x",
        "/static/../token",
    ):
        assert anonymous.get(api.url + path.replace("..", "%2e%2e")).status_code == 401
    for path in ("/console/chats", "/approvals/x"):  # a token is no login, not even the owner's
        assert api.get(path).status_code == 401


def test_the_names_that_the_server_answers_to(world):
    api = world.serve(PUBLIC_DOMAIN="https://Hub.example.com/")
    port = api.url.rpartition(":")[2]
    hosts = {
        "hub.example.com": 200,
        f"localhost:{port}": 200,
        f"[::1]:{port}": 200,
        "localhost.example.com": 421,
        "a@localhost": 421,
        "192.0.2.1": 421,
    }
    assert {host: api.get("/health", headers={"Host": host}).status_code for host in hosts} == hosts
    origins = {
        "https://hub.example.com": 200,
        f"http://localhost:{port}": 200,
        "http://localhost:1": 403,
        "null": 403,
        "http://hub.example.com": 403,
    }
    assert {origin: api.get("/health", headers={"Origin": origin}).status_code for origin in origins} == origins
    assert api.ok(METADATA[0])["issuer"] == "https://hub.example.com"


def test_a_one_chat_grant_gets_nothing_from_another_chat(world, api):
    store = world.store
    add_cards(world.home, [Card("Zelda", "Zanzibar", (STRANGER, "zelda@example.com"))])
    hidden = store.chat(STRANGER, ANN, name="Zeppelin Club")
    direct = store.chat(STRANGER)
    mine = store.add(world.ann, "granted words", ANN, is_read=0)
    secret = store.add(hidden, "granted zebra", STRANGER, files={"zebra.txt": b"zebra"}, is_read=0, reply_to=mine)
    store.tapback(mine._replace(chat=hidden), 2000, STRANGER)
    store.add(direct, "zebra later", date=ago(days=-1), schedule_type=2, schedule_state=1, is_sent=0)
    store.add(direct, "zebra failed", error=22)
    add_calls(world.home, [CallRecord(STRANGER, ago(hours=1)), CallRecord(None, ago(hours=1))])
    upload = api.upload("zebra.txt", b"zebra").json()["media"]["media_id"]
    request = api.send_text("shared key", to=BOB, text="zebra").json()["request_id"]
    path = api.tool("get_recent_messages", chat=hidden)[0]["attachments"][0]["filename"]
    client = world.client(api, "--chat", "Ann Archer", "--send", "allow")
    world.store.set_read(world.ann, read=True)  # or marking all as read would rightly reach the Mac
    reached = world.reached_mac()

    def check(answer, *typed):
        for value in typed:  # an error may repeat what the caller said
            answer = answer.replace(str(value), "") if len(str(value)) > 3 else answer
        assert not re.search(
            f"(?i)zebra|zelda|zanzibar|zeppelin|5550190|5550112|Baker|{secret.guid}|{base64.b64encode(b'zebra').decode()}",
            answer,
        ), answer

    names = [
        world.ann,
        hidden,
        direct,
        world.guid(hidden),
        "Zeppelin Club",
        "Zep",
        "Zelda",
        "Zelda Zanzibar",
        STRANGER,
        "z",
        "Club",
    ]
    ids = [world.guid(world.ann), mine.guid, world.guid(hidden), secret.guid, f"at_0_{secret.guid}", upload, request]
    period = {"from": "2001-01-01T00:00:00Z", "to": "2200-01-01T00:00:00Z"}
    for endpoint in endpoints():
        for place, value in enumerate(ids):
            if endpoint.path not in ("/events", "/wait") and (endpoint.method == "GET" or place > 1):
                for query in (
                    {},
                    {"q": "granted"},
                    {"has": "attachment"},
                    {"participant": STRANGER},
                    {"download": 1},
                    {"chat": names[place]},
                ):
                    bodies = {"send": {"text": "x", "conversation_id": value}, "edit": {"text": "x"}}
                    body = (bodies | {"set_reaction": {"reaction": "love"}}).get(endpoint.name)
                    response = client.request(
                        endpoint.method,
                        "/v1" + endpoint.path.replace("{id}", path_id(value)),
                        params=period | query if endpoint.method == "GET" else {},
                        json=body,
                    )
                    check(response.text, value, names[place])
                    assert place < 2 or "{id}" not in endpoint.path or response.status_code == 404, (
                        endpoint.path,
                        value,
                    )

    tools = client.rpc("tools/list")["result"]["tools"]
    assert len(tools) == 24
    for tool in tools:
        fixed = {
            "timeout": 0,
            "dry_run": True,
            "message": "x",
            "new_text": "x",
            "reaction": "love",
            "request_id": request,
            "include_calls": True,
        }
        varied = [
            {"path": path},
            {"since_msg_id": 0},
            {"query": "granted"},
            {"message_id": mine.id},
            {"message_id": secret.id},
            {"message_id": secret.id, "text_from": 0},
            {"format": "compact"},
            {"all": True},
        ]
        varied += [
            {key: name}
            for name in names
            for key in ("chat", "sender", "handle", "query", "participants", "recipient")
            if key in tool["inputSchema"]["properties"]
        ]
        for arguments in varied:
            # A write refuses what it does not know, and would then reach none of its checks.
            known = {
                key: value for key, value in (fixed | arguments).items() if key in tool["inputSchema"]["properties"]
            }
            result = client.rpc("tools/call", name=tool["name"], arguments=known)["result"]
            check("".join(block.get("text", block.get("data")) for block in result["content"]), *arguments.values())
    check(json.dumps(client.rpc("resources/read", uri="resource://messages/recent")))
    assert world.reached_mac() == reached

    assert client.texts("search_messages", query="granted") == ["granted words"]
    assert [contact["name"] for contact in client.tool("search_contacts")] == ["Ann Archer"]
    assert client.tool("get_call_history") == []
    assert client.send_text("shared key", to=ANN, text="another text").status_code == 202
    events = world.subscribe(api, token=client.token)
    store.add(hidden, "zebra", STRANGER)
    marker = store.add(store.chat(ANN, service="SMS"), "a later chat of the same person", ANN)
    check(json.dumps(events.until(marker)))


def test_renaming_a_group_does_not_move_a_grant(world, api):
    client = world.client(api, "--chat", "Book Club")
    world.store.db.execute("UPDATE chat SET display_name = 'Renamed'")
    world.store.chat(ANN, STRANGER, name="Book Club")
    assert [chat["rowid"] for chat in client.tool("list_chats")] == [world.group]
    assert "No conversation" in world.cli("token", "create", "typo", "--chat", "Nobody", status=1).stderr
    assert "blank" in world.cli("mcp", "--chat", " ", status=1).stderr


def test_a_token_is_read_only_unless_told_otherwise(world, api):
    client = world.client(api)
    row = world.store.add(world.ann, "hi")
    assert not [tool for tool in client.rpc("tools/list")["result"]["tools"] if not tool["annotations"]["readOnlyHint"]]
    with pytest.raises(ToolError, match="read-only"):
        client.text("send_message", to=ANN, message="hi")
    writes = [
        client.send_text(to=ANN, text="hi"),
        client.upload(),
        client.post(f"/v1/messages/{row.guid}/unsend"),
        client.put(world.chat_path(world.ann, "/typing")),
    ]
    assert {error_of(response) for response in writes} == {(403, "forbidden")}
    assert "exists" in world.cli("token", "create", "HELPER", status=1).stderr
    assert "cannot name" in world.cli("token", "create", "owner", status=1).stderr


def test_revoking_acts_at_once_on_open_streams(world, api):
    client = world.client(api)
    events = world.subscribe(api, token=client.token)
    assert [(entry["name"], entry["send"]) for entry in world.json("token", "list")] == [("helper", "never")]
    with client.stream("GET", "/sse") as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: endpoint"
        world.cli("token", "revoke", "helper")
        world.store.add(world.ann, "too late", ANN)
        assert len(list(lines)) < 3
    assert (events.rest(), events.closed.is_set(), client.get("/v1/status").status_code) == ([], True, 401)


def test_a_session_belongs_to_its_opener(world, api):
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    session = api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}).headers[
        "mcp-session-id"
    ]
    assert world.client(api).get("/mcp", headers={"Mcp-Session-Id": session}).status_code == 404


@pytest.mark.parametrize(
    "code",
    [
        "482913",
        "482-913",
        "48 29 13",
        "G-482913",
        "4829",
        "X7K2PQ",
        "aB3dE9",
        "12-34-56",
        "KQXZPT",
        "482\xa0913",
        "４８２９１３",
    ],
)
def test_one_time_codes_are_hidden_before_any_matching(world, api, code):
    store = world.store
    machine = store.add(store.chat("55501", service="SMS"), f"Use {code}. It costs $1250, valid until 10:30", "55501")
    store.edit(machine, f"验证码{code}。It costs $1250, valid until 10:30")
    store.add(world.ann, [(code, {blobs.PART: 0, blobs.CODE: {"code": code}}), (" is marked", {blobs.PART: 0})], ANN)
    store.add(world.bob, "the door is 7788", BOB)
    client = world.client(api)
    everything = [client.text("search_messages", **{"from": "1d"}, format=shape) for shape in ("json", "compact")] + [
        client.get("/v1/messages?from=1d").text
    ]
    for text in everything:
        assert (
            code.removeprefix("G-") in re.sub(r"[0-9A-F-]{36}", "", text),
            "[code hidden]" in text,
            "7788" in text,
            "$1250, valid until 10:30" in text,
        ) == (False, True, True, True)
    for query in (code, code[-3:]):
        for options in ({}, {"order": "relevance"}, {"since_msg_id": 0}):
            page = client.tool("search_messages", query=query, with_meta=True, **options)
            assert (page["messages"], page["has_more"]) == ([], False)
    assert (
        len(api.tool("search_messages", query=code))
        == len(world.client(api, "--show-codes", name="trusted").tool("search_messages", query=code))
        == 2
    )


def test_no_word_or_secret_reaches_a_log_or_the_state(world):
    secrets = {
        "AUTH_PASSWORD": "xylophone-password",
        "OAUTH_CLIENT_SECRET": "xylophone-secret",
        "JWT_SECRET": "xylophone-jwt" * 3,
    }
    rule = {
        "webhook_url": "http://127.0.0.1:9/xylophone",
        "chats": [ANN],
        "secret": "xylophone",
        "headers": {"A": "xylophone"},
        "debounce_ms": 0,
    }
    temporary = world.home / "tmp"
    temporary.mkdir()
    world.env |= {
        **secrets,
        "ENABLE_AUDIT_LOG": "true",
        "IMESSAGE_LOG_LEVEL": "debug",
        "WATCH_ENABLED": "true",
        "WATCH_RULES": json.dumps([rule]),
        "TMPDIR": str(temporary),
    }
    api = world.start()
    client = world.client(api, "--send", "ask")
    row = world.store.add(world.ann, "xylophone in", ANN, files={"xylophone.txt": b"xylophone"})
    mine = world.store.add(world.ann, "xylophone out")
    words = dict.fromkeys(("query", "message", "new_text", "idempotency_key", "request_id"), "xylophone")
    for caller in (api, client):
        for tool in caller.rpc("tools/list")["result"]["tools"]:
            for who, message in ((ANN, mine), ("xylophone", row)):
                arguments = {
                    **words,
                    "chat": who,
                    "recipient": who,
                    "handle": who,
                    "message_id": message.id,
                    "reaction": "love",
                    "timeout": 0,
                }
                caller.rpc("tools/call", name=tool["name"], arguments=arguments)
        for endpoint in endpoints():
            if endpoint.path not in ("/events", "/wait"):
                caller.request(
                    endpoint.method,
                    f"/v1{endpoint.path.replace('{id}', 'xylophone')}{'?q=xylophone' * (endpoint.name != 'send')}",
                    json={"to": ANN, "text": "xylophone rest"},
                )
    with api.stream("GET", "/sse") as stream:
        lines = stream.iter_lines()
        api.post(next(line for line in lines if line.startswith("data"))[6:], json={"xylophone": 1})
    api.post("/mcp/xylophone", json={"jsonrpc": "2.0", "id": 1, "method": "xylophone", "params": "xylophone"})
    Api(api.url, "xylophone").get("/xylophone?token=xylophone")
    tokens = api.post(
        "/oauth/token",
        json={
            "grant_type": "client_credentials",
            "client_id": "agent",
            "client_secret": secrets["OAUTH_CLIENT_SECRET"],
        },
    ).json()
    assert Api(api.url, tokens["access_token"]).tool("search_messages", query="xylophone")
    world.cli("search", "xylophone")
    world.cli("send", BOB, "-m", "xylophone cli")
    eventually(lambda: "GET" in world.stderr())

    kept = (
        world.state_bytes()
        + world.stderr().encode()
        + b"".join(path.read_bytes() for path in temporary.rglob("*") if path.is_file())
    )
    for marker in ("xylophone", TOKEN, client.token, tokens["access_token"], tokens["refresh_token"]):
        assert marker.encode() not in kept
    assert {path.stat().st_mode & 0o077 for path in (world.state, *world.state.rglob("*")) if not path.is_socket()} == {
        0
    }
    lines = [json.loads(line) for line in (world.state / "logs/audit.log").read_text().splitlines()]
    searches = {line["client_id"] for line in lines if line.get("tool") == "imessage_search_messages"}
    assert searches == {"master-token", "helper", "agent", "cli"}
    sent = next(line for line in lines if line.get("tool") == "imessage_send_message")
    assert set(sent) == {"timestamp", "client_id", "tool", "target", "dry_run", "status", "duration_ms"}
    assert any(
        {"type": "http_connection", "client_id": "anonymous", "status_code": 401}.items() <= line.items()
        for line in lines
    )


def test_the_audit_log_rotates(world, monkeypatch):
    monkeypatch.setattr(audit, "_MAX_BYTES", 100)
    api = world.serve(ENABLE_AUDIT_LOG="true")
    for _ in range(10):
        api.tool("get_chat_members", chat=world.group)
    kept = {"audit.log", *(f"audit.log.{number}" for number in range(1, 6))}
    assert eventually(lambda: {path.name for path in (world.state / "logs").glob("audit.log*")} == kept)
