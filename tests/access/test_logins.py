"""How a login or a token ends, and what a copy of one is worth."""

import html
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
import pytest
from playwright.sync_api import expect, sync_playwright

from imessage_hub.core import clock
from imessage_hub.core.errors import BadSetting
from imessage_hub.simulator.people import Card, add_cards
from tests.access.test_oauth import Browser, failure
from tests.world import ANN, BOB, TOKEN, Api


def refresh(browser, tokens):
    return browser.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"])


def status_with(api, token, **headers):
    return api.get("/v1/status", headers={"Authorization": f"Bearer {token}", **headers}).status_code


def skip_ahead(monkeypatch, span):
    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + span)


def test_calls_that_refresh_at_once_all_succeed_and_any_answer_may_be_kept(world, api, monkeypatch):
    browser = Browser(api.url)
    first = browser.exchange(browser.code()).json()
    with ThreadPoolExecutor(4) as pool:
        answers = [answer.json() for answer in pool.map(lambda _: refresh(browser, first), range(4))]
    assert [status_with(api, answer["access_token"]) for answer in answers] == [200] * 4
    assert len({answer["refresh_token"] for answer in answers}) == 1
    refresh(browser, answers[0])
    straggler = refresh(browser, first).json()
    skip_ahead(monkeypatch, clock.HOUR)
    assert refresh(browser, straggler).status_code == 200
    assert straggler["refresh_token"].encode() not in world.state_bytes()


def test_a_refresh_token_used_again_later_ends_that_login_only(world, api, monkeypatch):
    browser, other = Browser(api.url), Browser(api.url)
    first, others = (one.exchange(one.code()).json() for one in (browser, other))
    second = refresh(browser, first).json()
    with Api(api.url, second["access_token"]) as client:
        poll = client.send_text(to=ANN, text="hi").json()["poll_url"]
    events = world.subscribe(api, token=second["access_token"])
    skip_ahead(monkeypatch, 2 * clock.MINUTE)
    assert (failure(refresh(other, first)), status_with(api, second["access_token"])) == ((400, "invalid_grant"), 200)

    assert [failure(refresh(browser, tokens)) for tokens in (first, second)] == [(400, "invalid_grant")] * 2
    assert (status_with(api, second["access_token"]), events.closed.wait(10)) == (401, True)
    assert refresh(other, others).status_code == 200
    with Api(api.url, browser.exchange(browser.code()).json()["access_token"]) as client:
        assert client.get(poll).status_code == 200


def test_a_revoked_client_credentials_id_stays_revoked(world, api):
    def ask(server, name):
        form = {"grant_type": "client_credentials", "client_id": name, "client_secret": TOKEN}
        return server.post("/oauth/token", data=form)

    own = {"client_id": "nightly", "client_secret": TOKEN, "token": ask(api, "nightly").json()["access_token"]}
    assert api.post("/oauth/revoke", data=own).status_code == 200
    assert ask(api, "nightly").status_code == 200  # a client that logs itself out may come back
    world.cli("token", "revoke", "nightly")
    for server in (api, world.serve()):
        assert [failure(ask(server, name)) for name in ("nightly", "Nightly")] == [(401, "invalid_client")] * 2
    assert (world.json("token", "list"), ask(api, "weekly").status_code) == ([], 200)


def test_wrong_tokens_are_throttled_and_right_ones_are_not(world):
    key = "k" * 32
    api = world.serve(JWT_SECRET=key, LEGACY_BEARER_TOKENS="short")
    client = world.client(api)
    assert [status_with(api, f"wrong-{n}") for n in range(22)] == [401] * 20 + [429] * 2
    assert int(api.post("/mcp", headers={"Authorization": "Bearer wrong"}).headers["retry-after"]) > 0
    assert [status_with(api, token) for token in (TOKEN, client.token, "short")] == [200] * 3
    # These two must still be told to log in or refresh.
    assert status_with(api, jwt.encode({"exp": 1}, key)) == 401
    with Api(api.url, None) as anonymous:
        assert anonymous.post("/mcp").status_code == 401


@pytest.mark.parametrize("variable", ["RELAY_TOKEN", "LEGACY_BEARER_TOKENS"])
def test_a_short_token_works_only_from_this_machine(world, variable):
    assert "too short" in world.cli("serve", status=1, PUBLIC_DOMAIN="hub.example.com", **{variable: "dev"}).stderr
    world.serve(HOST="0.0.0.0", **{variable: "dev"})  # this fixture listens on loopback whatever HOST says
    with pytest.raises(BadSetting, match="beyond loopback"):
        world.hub.credentials.require_safe_tokens()
    api, tunnel = world.start(**{variable: "dev"}, AUTH_TOKEN=TOKEN), {"X-Forwarded-For": "192.0.2.7"}
    statuses = [status_with(api, "dev"), status_with(api, "dev", **tunnel), status_with(api, TOKEN, **tunnel)]
    assert statuses == [200, 401, 200]


def test_serve_takes_no_settings_from_its_folder_unless_told(copied, tmp_path):
    (tmp_path / ".env").write_text("AUTH_TOKEN=dev\nHOST=localhost\n")
    api = copied.start(cwd=tmp_path)
    assert (urlsplit(api.url).hostname, status_with(api, "dev")) == ("127.0.0.1", 401)
    assert "--env-file" in copied.stderr()
    api = copied.start("--env-file", ".env", cwd=tmp_path)
    assert (urlsplit(api.url).hostname, status_with(api, "dev")) == ("localhost", 200)
    assert "no settings file" in copied.cli("serve", "--env-file", "missing", status=1).stderr


def log_in(browser, **form):
    """Returns the form token and the login's key."""
    csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/login").text)[1]
    landed = browser.post("/login", data={"csrf": csrf, "password": TOKEN, **form}).headers["location"]
    return csrf, dict(parse_qsl(urlsplit(landed).query))


def test_a_login_needs_its_cookie_and_its_key_and_ends_on_the_server(world, api):
    browser, elsewhere, copy = (Browser(api.url) for _ in range(3))
    (csrf, key), (_, other_key) = log_in(browser), log_in(elsewhere)
    browser.approve(remember_me="true", new_key="remembered")

    def opens(who, key):
        return who.get("/console/chats", params=key).status_code == 200

    def is_remembered(who):
        return "is remembered" in who.get("/oauth/authorize", params=who.asked | {"key": "remembered"}).text

    assert not opens(copy, key)
    copy.cookies = browser.cookies
    assert [opens(copy, given) for given in ({}, {"key": ""}, other_key, key)] == [False, False, False, True]
    assert copy.post("/console/allowlist", data={"csrf": csrf, "add": "*"}).status_code == 401
    assert is_remembered(copy)
    assert key["key"].encode() not in world.state_bytes()

    browser.post("/console/logout", params=key, data={"csrf": csrf}, follow_redirects=True)
    assert (opens(copy, key), is_remembered(copy), opens(elsewhere, other_key)) == (False, False, True)


def test_a_login_survives_a_restart_but_not_its_time_or_a_new_password(world, api, monkeypatch):
    browser = Browser(api.url)
    _, key = log_in(browser)
    urls = (world.serve().url, world.serve(AUTH_PASSWORD="new").url)
    assert [browser.get(f"{url}/console/chats", params=key).status_code for url in urls] == [200, 401]
    skip_ahead(monkeypatch, 13 * clock.HOUR)
    assert browser.get("/console/chats", params=key).status_code == 401


@pytest.fixture
def neighbour():
    """Another web server on this host, which keeps the headers that it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.received.append(self.headers)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<h1>Neighbour</h1>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_local_client_gets_no_login_and_its_grant_is_where_it_starts_again(world, api, chromium, neighbour):
    callback = f"http://127.0.0.1:{neighbour.server_port}/oauth/callback"
    client = Browser(api.url, redirect_uris=[callback])
    client.asked["redirect_uri"] = callback
    authorize = f"{api.url}/oauth/authorize?{urlencode(client.asked)}"

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**chromium).new_page()

        def approve():
            page.click("button:text('Approve')")
            expect(page.locator("h1")).to_have_text("Neighbour")
            client.exchange(dict(parse_qsl(urlsplit(page.url).query))["code"], redirect_uri=callback)
            return [(one["chats"], one["send"], one["show_codes"]) for one in world.json("token", "list")]

        page.goto(api.url)
        page.fill("[name=password]", TOKEN)
        page.click("button:text('Log in')")
        expect(page.locator("#clients")).to_be_visible()
        assert page.url == f"{api.url}/"
        page.goto(authorize)
        expect(page.locator("main")).not_to_contain_text("widens")
        page.fill("[name=chats]", "Ann Archer")
        page.check("[value=never]")
        page.fill("[name=password]", TOKEN)
        page.check("[name=remember_me]")
        page.click("button:text('Approve')")
        expect(page.locator("#matched")).to_contain_text("Ann Archer")
        assert approve() == [([ANN], "never", False)]

        sent = neighbour.received[0]
        assert (page.evaluate("localStorage.length"), sent["Referer"]) == (0, None)
        assert {"imessage_console", "imessage_session"} <= set(re.findall(r"(\w+)=", sent["Cookie"]))
        with Api(api.url, None) as copy:
            copy.headers["Cookie"] = sent["Cookie"]
            assert all('name="password"' in copy.get(url).text for url in ("/", "/console/chats", authorize))
            assert not re.search(f"Archer|{ANN[2:]}", copy.get(authorize).text)

        add_cards(world.home, [Card("Ann", "Archer", (ANN, "ann@example.com"))])
        page.goto(authorize)
        expect(page.locator("#present")).to_contain_text("Ann Archer")
        widening = page.locator("label:has-text('widens its access') > :is(input, textarea)")
        named = widening.evaluate_all("all => all.map(one => one.type == 'radio' ? one.value : one.name)")
        assert named == ["ask", "allow", "chats", "files", "codes"]
        assert approve() == [([ANN], "never", False)]

        page.goto(api.url)
        expect(page.locator("#clients")).to_contain_text("Ann Archer")
        page.reload()
        page.click("button:text('Log out')")
        expect(page.locator("h1")).to_have_text("Log in")
        page.goto(authorize)
        expect(page.locator("[name=password]")).to_be_visible()


def test_authorizing_again_keeps_granted_chats_beside_new_ones_and_names_a_wider_scope(world, api):
    browser = Browser(api.url)
    browser.asked["scope"] = "imessage:write"
    browser.exchange(browser.code(chats="Book Club"))
    assert "asks to read too" not in browser.get("/oauth/authorize", params=browser.asked).text
    browser.asked["scope"] = "imessage:all"
    assert "asks to read too" in browser.get("/oauth/authorize", params=browser.asked).text
    group = world.guid(world.group)
    for form, chats in (
        ({}, [group]),
        ({"chats": "(the ones that it has now)\r\nBobby"}, [group, BOB]),
        ({"chats": ""}, None),
    ):
        browser.exchange(browser.code(**form))
        assert [one["chats"] for one in world.json("token", "list")] == [chats]


def test_authorizing_again_lists_chats_by_name_and_each_line_keeps_only_its_own(world, api):
    twins = [world.store.chat(ANN, BOB, name="Trip\nBook Club") for _ in range(2)]
    granted = [*map(world.guid, (world.group, *twins)), BOB]
    browser = Browser(api.url)
    browser.exchange(browser.code(chats="\n".join(granted), remember_me="true", new_key="kept"))

    page = browser.get("/oauth/authorize", params=browser.asked | {"key": "kept"}).text
    lines = html.unescape(re.search(r"<textarea[^>]*>(.*?)</textarea>", page, re.DOTALL)[1]).splitlines()
    assert (len(lines), lines[3]) == (4, f"Bob Baker ({BOB})")
    assert "Book Club" in lines[0]
    assert not any(guid in page for guid in granted[:3])
    for kept, chats in ((lines, granted), (lines[2:], granted[2:])):
        browser.exchange(browser.code(key="kept", chats="\r\n".join(kept), reviewed=""))
        assert [one["chats"] for one in world.json("token", "list")] == [chats]
