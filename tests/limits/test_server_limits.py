"""The table of events and the server in docs/limits.md, at each limit and just past it."""

import json

import pytest

from imessage_hub.core import clock
from imessage_hub.feed import waiting
from imessage_hub.mcp import http
from imessage_hub.operations import activity
from tests.access.test_oauth import Browser
from tests.world import ANN, Api, eventually

KIB, MIB = 1 << 10, 1 << 20
HOOK = {"webhook_url": "http://127.0.0.1:9/hook", "chats": ["*"]}


def test_changes_goes_on_from_where_it_was_cut(world, api, monkeypatch):
    monkeypatch.setattr(waiting, "_MAX_CHANGES", 5)
    world.store.add(world.ann, "start", ANN)
    cursor, runs = api.ok("/v1/changes")["max_msg_id"], []
    ids = [world.store.add(world.ann, str(number), ANN).id for number in range(6)]
    for _ in range(3):
        found = api.ok("/v1/changes", since_id=cursor)
        cursor = found["max_msg_id"]
        runs.append([one["msg_id"] for one in found["new_messages"]])
    assert runs == [ids[:5], ids[5:], []]


def test_a_wait_that_is_too_long_ends_early_and_says_how_to_wait_on(world, api, monkeypatch):
    monkeypatch.setattr(activity, "_LONGEST_WAIT", 0.05)
    row = world.store.add(world.ann, "start", ANN)
    assert f"To wait on, pass since_msg_id={row.id}" in api.text("wait_for_messages", timeout=301)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (json.dumps([HOOK] * 100).ljust(MIB), None),
        (json.dumps([HOOK] * 101), "at most 100 rules"),
        (json.dumps([HOOK]).ljust(MIB + 1), "1 MiB"),
        (json.dumps([HOOK | {"debounce_ms": 86_400_001}]), "debounce_ms"),
    ],
    ids=["most", "rules", "bytes", "debounce"],
)
def test_the_file_of_webhook_rules(world, text, problem):
    world.state.mkdir(exist_ok=True)
    (world.state / "watch-config.json").write_text(text)
    done = world.cli("webhook", "list")
    said = done.stdout + done.stderr
    assert problem in said if problem else said.count("127.0.0.1:9") == 100


@pytest.mark.parametrize(
    ("path", "most"), [("/mcp", 4 * MIB), ("/v1/messages", MIB), ("/python/chats", MIB), ("/oauth/token", 256 * KIB)]
)
def test_the_size_of_a_request(api, path, most):
    assert api.post(path, content=b" " * most).status_code not in (404, 413)
    refused = api.post(path, content=b" " * (most + 1))
    assert (refused.status_code, f"{most:,} bytes" in refused.text) == (413, True)


def test_a_session_past_the_limit_is_refused_until_one_ends(world, monkeypatch):
    monkeypatch.setattr(http, "_MAX_SESSIONS", 2)
    api = world.serve()

    def begin():
        about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        return api.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": about})

    first, second, third = begin(), begin(), begin()
    assert (second.status_code, third.status_code, "sessions" in third.text) == (200, 503, True)
    api.delete("/mcp", headers={"mcp-session-id": first.headers["mcp-session-id"]})
    sessions = world.app.mcp._sessions
    assert sessions.session_idle_timeout == 30 * 60
    sessions.session_idle_timeout = 0.05
    eventually(lambda: begin().status_code == 200)
    eventually(lambda: api.ok("/health")["activeHttpSessions"] == 1)


def test_a_registration_has_10_redirects_of_1000_characters_and_a_name_of_200(api):
    def register(count=10, length=1000, name=200):
        redirects = [f"http://127.0.0.1/{number}".ljust(length, "x") for number in range(count)]
        return api.post("/oauth/register", json={"redirect_uris": redirects, "client_name": "n" * name})

    assert register().status_code == 201
    assert "1 to 10 redirect_uris" in register(count=11).text
    assert register(length=1001).status_code == register(name=201).status_code == 400


def test_wrong_client_secrets_are_throttled_after_10(world):
    api = world.serve(OAUTH_CLIENT_SECRET="correct horse")
    form = {"grant_type": "client_credentials", "client_id": "imessage-cli-client", "client_secret": "wrong"}
    with Api(api.url, None) as stranger:
        assert [stranger.post("/oauth/token", data=form).status_code for _ in range(11)] == [401] * 10 + [429]


def test_a_code_lasts_10_minutes_and_a_refresh_token_30_days(api, monkeypatch):
    def pass_time(span):
        monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + span)

    early, late, idle = browsers = [Browser(api.url) for _ in range(3)]
    codes = {browser: browser.code() for browser in browsers}
    pass_time(9 * clock.MINUTE)
    first, second = (browser.exchange(codes[browser]).json()["refresh_token"] for browser in (early, late))
    pass_time(clock.MINUTE)
    assert idle.exchange(codes[idle]).json()["error"] == "invalid_grant"
    pass_time(30 * clock.DAY - clock.HOUR)
    assert early.token(grant_type="refresh_token", refresh_token=first).status_code == 200
    pass_time(clock.HOUR)
    assert late.token(grant_type="refresh_token", refresh_token=second).json()["error"] == "invalid_grant"


def test_a_tokens_name_has_64_characters(world):
    world.cli("token", "create", "n" * 64)
    assert "up to 64" in world.cli("token", "create", "n" * 65, status=1).stderr
