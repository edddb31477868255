"""Pages from other sites, and the other header that carries a token."""

import pytest
from playwright.sync_api import sync_playwright

from imessage_hub.core.errors import BadSetting
from imessage_hub.core.settings import load_settings
from tests.world import TOKEN, Api

APP = "https://app.example.com"
CALL = """async ([url, token]) => {
    const headers = {Authorization: `Bearer ${token}`, "Content-Type": "application/json",
                     Accept: "application/json, text/event-stream"};
    const params = {protocolVersion: "2025-06-18", capabilities: {}, clientInfo: {name: "page", version: "1"}};
    const body = JSON.stringify({jsonrpc: "2.0", id: 1, method: "initialize", params});
    try {
        const answer = await fetch(`${url}/mcp`, {method: "POST", headers, body});
        return [answer.status, ["mcp-session-id", "www-authenticate"].filter(name => answer.headers.has(name))];
    } catch { return "blocked"; }
}"""


def test_a_browser_lets_only_a_named_page_call(world, chromium):
    site = world.serve().url  # any page on another port will do
    api = world.serve(IMESSAGE_ALLOWED_ORIGINS=site)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**chromium).new_page()
        page.goto(f"{site}/health")
        assert page.evaluate(CALL, [api.url, TOKEN]) == [200, ["mcp-session-id"]]
        assert page.evaluate(CALL, [api.url, "wrong"]) == [401, ["www-authenticate"]]
        page.goto(f"{api.url}/health")
        assert page.evaluate(CALL, [site, TOKEN]) == "blocked"


def test_a_named_page_reaches_the_api_and_never_the_console(world):
    api = world.serve(IMESSAGE_ALLOWED_ORIGINS="http://localhost:3000, HTTPS://App.example.com:443/")

    def call(path, origin=APP):
        response = api.get(path, headers={"Origin": origin})
        assert "access-control-allow-credentials" not in response.headers
        return response.status_code, response.headers.get("access-control-allow-origin")

    assert call("/v1/status") == call("/.well-known/oauth-authorization-server") == (200, APP)
    for path in ("/", "/login", "/oauth/authorize", "/oauth/logout"):
        assert call(path) == (403, None)
    for origin in ("null", f"{APP}.example.net", f"{APP}:8443", "http://app.example.com"):
        assert call("/v1/status", origin) == (403, None)


@pytest.mark.parametrize("origin", ["*", "null", "app.example.com", "https://*.example.com", f"{APP}/page"])
def test_an_origin_must_be_named_in_full(world, origin):
    with pytest.raises(BadSetting, match="IMESSAGE_ALLOWED_ORIGINS"):
        load_settings(demo=True, environ=world.env | {"IMESSAGE_ALLOWED_ORIGINS": origin})


def test_x_api_key_carries_a_token_under_the_same_rules(world, api):
    caller = Api(api.url, None)
    caller.headers["x-api-key"] = world.json("token", "create", "reader")["token"]
    assert caller.rpc("tools/list")
    assert caller.get("/v1/status").status_code == 200
    assert caller.send_text(to="+12025550101", text="hello").status_code == 403
    assert caller.get("/v1/status", headers={"Authorization": "Bearer wrong"}).status_code == 401
    guesses = [caller.get("/v1/status", headers={"x-api-key": "wrong"}).status_code for _ in range(20)]
    assert (guesses[0], guesses[-1]) == (401, 429)
