"""OAuth, as a real client and browser do it, and each way of getting it wrong."""

import re
import time
from urllib.parse import parse_qsl, urlsplit

import httpx2
import jwt
import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata
from playwright.async_api import async_playwright

from imessage_hub.access.oauth import registry
from tests.world import ANN, BOB, TOKEN, Api

CALLBACK = "https://client.example.com/callback"
VERIFIER = "v" * 43


class Storage:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@pytest.mark.anyio
@pytest.mark.parametrize("path", ["/mcp", "/sse"])
async def test_the_official_client_logs_in_through_a_browser(world, api, chromium, path):
    world.store.add(world.ann, "granted", ANN)
    world.store.add(world.bob, "not granted", BOB)
    landed = {}

    async def log_in(url):
        async with async_playwright() as playwright:
            page = await (await playwright.chromium.launch(**chromium)).new_page()
            await page.goto(url)
            assert await page.locator("h1").inner_text() == "<b>Desk</b> asks to use your Messages"
            assert await page.locator("[value=ask]").is_checked()
            await page.fill("[name=chats]", "Ann Archer")
            await page.fill("[name=password]", TOKEN)
            await page.click("button:text('Approve')")
            assert "Ann Archer" in await page.locator("#matched").inner_text()
            await page.click("button:text('Approve')")
            await page.wait_for_url("**/health?*")
            landed.update(parse_qsl(urlsplit(page.url).query))

    async def callback():
        return AuthorizationCodeResult(**landed)

    storage = Storage()
    metadata = OAuthClientMetadata(
        client_name="<b>Desk</b>", redirect_uris=[f"{api.url}/health"], token_endpoint_auth_method="none"
    )
    auth = OAuthClientProvider(api.url + path, metadata, storage, log_in, callback)
    transport = (
        sse_client(api.url + path, auth=auth)
        if path == "/sse"
        else streamable_http_client(api.url + path, http_client=httpx2.AsyncClient(auth=auth, timeout=60))
    )
    async with Client(transport) as client:
        first = storage.tokens
        auth.context.token_expiry_time = time.time() - 1
        result = await client.call_tool("imessage_search_messages", {"query": "granted"})
        assert re.findall(r'^#.*: "(.*)"', result.content[0].text, re.M) == ["granted"]
        assert storage.tokens.refresh_token != first.refresh_token
    assert [(entry["kind"], entry["send"], entry["chats"]) for entry in world.json("token", "list")] == [
        ("oauth", "ask", [ANN])
    ]


class Browser(Api):
    def __init__(self, url, **metadata):
        super().__init__(url, None)
        self.registered = self.post("/oauth/register", json={"redirect_uris": [CALLBACK], **metadata}).json()
        self.asked = {
            "response_type": "code",
            "client_id": self.registered["client_id"],
            "redirect_uri": CALLBACK,
            "state": "s",
        }
        self.asked |= {"code_challenge": create_s256_code_challenge(VERIFIER), "code_challenge_method": "S256"}

    def approve(self, headers=None, key=None, **form):
        csrf = re.search(r'name="csrf" value="(\w+)"', self.get("/oauth/authorize", params=self.asked).text)[1]
        return self.post(
            "/oauth/authorize",
            data={**self.asked, "csrf": csrf, "password": TOKEN, "send": "allow", **form},
            headers=headers,
            params={"key": key} if key else {},
        )

    def code(self, **form):
        return dict(parse_qsl(urlsplit(self.approve(**form).headers["location"]).query))["code"]

    def token(self, **form):
        return self.post("/oauth/token", data={"client_id": self.registered["client_id"], **form})

    def exchange(self, code, **form):
        return self.token(
            **{
                "grant_type": "authorization_code",
                "code": code,
                "redirect_uri": CALLBACK,
                "code_verifier": VERIFIER,
                **form,
            }
        )


def failure(response):
    return response.status_code, response.json()["error"]


def test_registering_grants_nothing(api):
    browser = Browser(api.url, token_endpoint_auth_method="client_secret_post", grant_types=["client_credentials"])
    secret = browser.registered["client_secret"]
    assert failure(browser.token(grant_type="client_credentials", client_secret=secret)) == (400, "unauthorized_client")
    assert Api(api.url, secret).get("/v1/status").status_code == 401
    assert failure(browser.exchange(browser.code())) == (401, "invalid_client")
    assert browser.exchange(browser.code(), client_secret=secret).status_code == 200
    assert failure(api.post("/oauth/register", json={})) == (400, "invalid_client_metadata")
    for uri in (
        "http://client.example.com/",
        "javascript:alert(1)",
        f"{CALLBACK}#x",
        "https://a.example.com\\@b.example.com/",
        "/relative",
    ):
        assert failure(api.post("/oauth/register", json={"redirect_uris": [uri]})) == (400, "invalid_redirect_uri")


def test_a_flood_of_registrations_evicts_no_approved_client(world, api, monkeypatch):
    monkeypatch.setattr(registry, "_UNAPPROVED", 3)
    browser = Browser(api.url)
    refresh = browser.exchange(browser.code()).json()["refresh_token"]
    for _ in range(10):
        Browser(api.url)
    assert world.hub.state.query("SELECT count(*) FROM registrations") == [(4,)]
    assert browser.token(grant_type="refresh_token", refresh_token=refresh).status_code == 200


@pytest.mark.parametrize(
    "change",
    [
        {"redirect_uri": CALLBACK + "/more"},
        {"client_id": "unknown"},
        {"code_challenge": "", "code_challenge_method": ""},
        {"code_challenge_method": "plain"},
        {"code_challenge_method": ""},
        {"response_type": "token"},
        {"scope": "imessage:admin"},
        {"resource": "https://other.example.com/mcp"},
    ],
    ids=str,
)
def test_a_bad_authorization_request_goes_nowhere(api, change):
    browser = Browser(api.url)
    for response in (browser.get("/oauth/authorize", params=browser.asked | change), browser.approve(**change)):
        assert (response.status_code, response.headers.get("location")) == (400, None)


def test_a_loopback_redirect_may_use_any_port(api):
    browser = Browser(api.url, redirect_uris=["http://localhost:1234/cb"])
    browser.asked["redirect_uri"] = "http://localhost:4321/cb"
    assert browser.approve().headers["location"].startswith("http://localhost:4321/cb?code=code_")


def test_a_code_works_once_for_its_client_verifier_and_redirect(api):
    browser, other = Browser(api.url), Browser(api.url)
    assert failure(browser.exchange(browser.code(), code_verifier="w" * 43)) == (400, "invalid_grant")
    assert failure(browser.exchange(browser.code(), redirect_uri=CALLBACK + "2")) == (400, "invalid_grant")
    assert failure(other.exchange(browser.code())) == (400, "invalid_grant")
    code = browser.code()
    assert [browser.exchange(code).status_code for _ in range(2)] == [200, 400]


def test_the_login_form(world):
    api = world.serve(AUTH_PASSWORD="correct horse")
    browser = Browser(api.url)
    page = browser.get("/oauth/authorize", params=browser.asked)
    assert ("client.example.com" in page.text, "frame-ancestors 'none'" in page.headers["content-security-policy"]) == (
        True,
        True,
    )
    assert browser.approve(csrf="forged").status_code == 403
    assert (
        browser.approve(password=world.client(api).token).status_code
        == browser.approve(password="correct horse", username="eve").status_code
        == 401
    )
    assert "error=access_denied" in browser.approve(decision="deny", password="").headers["location"]
    assert "imessage_session" not in browser.approve().headers.get("set-cookie", "")

    cookie = browser.approve(password="correct horse", username="admin", remember_me="true", new_key="k").headers[
        "set-cookie"
    ]
    assert {"HttpOnly", "Max-Age=2592000", "Path=/oauth", "SameSite=Lax"} <= set(cookie.split("; "))
    assert [browser.approve(password="", key=key).status_code for key in ("k", None)] == [302, 401]
    assert "location" not in browser.get("/oauth/logout?redirect_uri=//evil.example.com").headers
    assert browser.approve(password="", key="k").status_code == 401


def test_guessing_is_throttled_whatever_the_headers_say_and_tokens_still_work(world):
    api = world.serve(AUTH_PASSWORD="correct horse")
    browser = Browser(api.url)
    statuses = [
        browser.approve({"X-Forwarded-For": f"192.0.2.{n}"}, username="admin", password=f"guess {n}").status_code
        for n in range(12)
    ]
    assert statuses == [401] * 10 + [429] * 2
    assert browser.approve(username="admin", password="correct horse").status_code == 429
    assert (browser.approve().status_code, api.get("/v1/status").status_code) == (302, 200)


def test_tokens_rotate_survive_a_restart_and_can_be_revoked(world, api):
    browser = Browser(api.url, client_name="owner")
    first = browser.exchange(browser.code()).json()
    browser.base_url = url = world.serve().url
    second = browser.token(grant_type="refresh_token", refresh_token=first["refresh_token"]).json()
    assert second["refresh_token"] != first["refresh_token"]
    assert failure(Browser(url).token(grant_type="refresh_token", refresh_token=second["refresh_token"])) == (
        400,
        "invalid_grant",
    )
    assert [Api(url, tokens["access_token"]).get("/v1/status").status_code for tokens in (first, second)] == [200, 200]
    assert [entry["name"] for entry in world.json("token", "list")] == ["oauth owner"]
    assert (
        browser.post(
            "/oauth/revoke", data={"client_id": browser.registered["client_id"], "token": second["refresh_token"]}
        ).status_code
        == 200
    )
    assert Api(url, second["access_token"]).get("/v1/status").status_code == 401


@pytest.mark.parametrize(
    ("scope", "read", "write"),
    [("imessage:read offline_access", 200, 403), ("imessage:write", 403, 202), ("offline_access", 200, 202)],
)
def test_scopes_are_enforced(api, scope, read, write):
    browser = Browser(api.url)
    browser.asked["scope"] = scope
    tokens = browser.exchange(browser.code()).json()
    client = Api(api.url, tokens["access_token"])
    assert (client.get("/v1/conversations").status_code, client.send_text(to=ANN, text="hi").status_code) == (
        read,
        write,
    )
    widened = browser.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"], scope="imessage:all")
    assert (widened.status_code == 200) == (tokens["scope"] == "imessage:all")


def test_client_credentials(world):
    key = "k" * 32
    api = world.serve(OAUTH_CLIENT_SECRET="service secret", CLIENT_UBUNTU_SECRET="other", JWT_SECRET=key)
    anonymous, grant = Api(api.url, None), {"grant_type": "client_credentials"}
    known = {**grant, "client_id": "any-agent", "client_secret": "service secret"}
    answers = [
        anonymous.post("/oauth/token", **how)
        for how in ({"json": known}, {"data": known}, {"data": grant, "auth": ("ubuntu-remote", "other")})
    ]
    answers.append(Api(api.url, "service secret").post("/oauth/token", json={**grant, "client_id": "any-agent"}))
    assert [answer.status_code for answer in answers] == [200] * 4
    tokens = answers[0].json()
    assert (tokens["token_type"], tokens["expires_in"], tokens["scope"], len(tokens["refresh_token"])) == (
        "Bearer",
        3600,
        "imessage:all",
        52,
    )
    assert (
        anonymous.post(
            "/oauth/token", json={**known, "grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        ).status_code
        == 200
    )
    for wrong in ({"client_secret": TOKEN}, {"client_secret": None}, {"client_id": "ubuntu-remote"}):
        assert failure(anonymous.post("/oauth/token", json=known | wrong)) == (401, "invalid_client")
    assert failure(anonymous.post("/oauth/token", json={**known, "grant_type": "password"})) == (
        400,
        "unsupported_grant_type",
    )

    claims = jwt.decode(tokens["access_token"], key, ["HS256"], audience=f"{api.url}/mcp")
    assert (claims["sub"], claims["iss"]) == ("any-agent", api.url)
    forged = [
        jwt.encode(claims | {"exp": 1}, key),
        jwt.encode(claims | {"aud": "https://other.example.com/mcp"}, key),
        jwt.encode(claims, TOKEN),
        jwt.encode(claims, None, "none"),
    ]
    for token in (*forged, "service secret"):
        response = Api(api.url, token).post("/mcp")
        assert failure(response) == (401, "invalid_token")
        assert (
            f'resource_metadata="{api.url}/.well-known/oauth-protected-resource/mcp"'
            in response.headers["www-authenticate"]
        )
    world.cli("token", "revoke", "any-agent")
    assert Api(api.url, tokens["access_token"]).get("/v1/status").status_code == 401


def test_a_refresh_may_repeat_or_narrow_its_scope(api):
    browser = Browser(api.url)
    browser.asked["scope"] = "imessage:all offline_access"
    tokens = browser.exchange(browser.code()).json()
    for asked, given in ((browser.asked["scope"], "imessage:all"), ("imessage:read", "imessage:read")):
        tokens = browser.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"], scope=asked).json()
        assert tokens["scope"] == given


def test_requests_follow_the_client_and_not_its_name(world, api):
    poll = world.client(api, "--send", "allow", name="Desk").send_text("key", to=ANN, text="one").json()["poll_url"]
    world.cli("token", "revoke", "Desk")
    browser = Browser(api.url, client_name="Desk")
    for _ in range(2):  # authorizing again keeps its keys
        with Api(api.url, browser.exchange(browser.code()).json()["access_token"]) as client:
            assert client.get(poll).status_code == 404
            assert client.send_text("key", to=BOB, text="two").status_code == 202
    assert world.outgoing() == 2
