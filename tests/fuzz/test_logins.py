"""A mistake in an OAuth request or a console form is refused with its cause, and never yields a token or a login.

Each test starts from a request that would succeed, and spoils some of its fields."""

import base64
import itertools
import json
import re
import time
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from imessage_hub.access import credentials
from imessage_hub.access.oauth import fetch
from tests.access.test_logins import log_in, status_with
from tests.access.test_oauth import CALLBACK, VERIFIER, Browser
from tests.fuzz.strategies import JSON, one_in, phrases
from tests.world import TOKEN, Api, made

SECRET, PASSWORD = "the service's secret", "correct horse"
ADDRESSES = phrases(
    *("https://", "http://", "desk:", "client.example.com", "127.0.0.1", "[::1]", "[", ":", "99999", "/", "/callback"),
    *("?", "#", "@", "%", " ", "é", "\n"),
    most=5,
)
TYPED = (
    st.sampled_from(["", " ", "null", "undefined", "0", "-1", "²", "true", "a b", '"', "\\", "%zz", "\0", "x" * 5000])
    | st.sampled_from(["code", "token", "plain", "password", "refresh_token", "imessage:", "a.b.c", "1.x", "密码🔑"])
    | ADDRESSES
    | st.text(max_size=8)
)
SLIPS = {
    "left out": lambda right: None,
    "cut short": lambda right: right[:-1],
    "pasted twice": lambda right: right * 2,
    "with caps lock": lambda right: right.swapcase(),
    "with its newline": lambda right: f"{right}\n",
    "after a space": lambda right: f" {right}",
    "in quotes": lambda right: f"“{right}”",
}


def mistakes(*fields):
    """For one or two fields, the name of a slip or what was typed instead."""
    return st.dictionaries(st.sampled_from(fields), st.sampled_from([*SLIPS]) | TYPED, min_size=1, max_size=2)


def every_slip_in(*fields):
    """A short run could miss the fields that matter most, so these are always tried."""

    def decorate(test):
        for field, slip in itertools.product(fields, SLIPS):
            test = example(slips={field: slip})(test)
        return test

    return decorate


def spoiled(right, slips):
    """What is sent, and the fields in which that differs from the right request."""
    sent = right | {name: SLIPS[slip](right.get(name, "")) if slip in SLIPS else slip for name, slip in slips.items()}
    sent = {name: value for name, value in sent.items() if value is not None}
    return sent, {name for name in slips if sent.get(name, "") != right.get(name, "")}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """No name resolves, so no client id is fetched. The throttles' clock races, so that they hide no answer."""

    async def resolve(host):
        return []

    with pytest.MonkeyPatch.context() as patch, made(tmp_path_factory.mktemp("logins")) as world:
        patch.setattr(fetch, "_resolve", resolve)
        patch.setattr(credentials, "time", SimpleNamespace(monotonic=itertools.count(0, 999).__next__, time=time.time))
        yield world.serve(OAUTH_CLIENT_SECRET=SECRET, AUTH_PASSWORD=PASSWORD)


@pytest.fixture(scope="module")
def browser(api):
    """Its client is approved, so that other registrations do not push it out."""
    with closing(Browser(api.url)) as browser:
        browser.exchange(browser.code())
        browser.csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/login").text)[1]
        yield browser


def check_refused(response):
    assert 400 <= response.status_code < 500, response.text
    assert "location" not in response.headers
    assert not re.search("imessage_(console|session)=", response.headers.get("set-cookie", ""))
    if "json" in response.headers["content-type"]:
        assert response.json()["error"]
        assert response.json().keys() <= {"error", "error_description", "state"}
    else:
        assert re.search(r'role="alert"|That did not work|cannot be approved', response.text), response.text


@one_in(2)
@given(
    st.fixed_dictionaries(
        {"redirect_uris": st.just([CALLBACK]) | st.lists(ADDRESSES, max_size=2) | JSON},
        optional={"client_name": TYPED | JSON, "token_endpoint_auth_method": st.just("client_secret_post") | TYPED},
    ).map(json.dumps)
    | JSON.map(json.dumps)
    | TYPED
)
@example(json.dumps({"redirect_uris": [CALLBACK], "client_name": "cut in an emoji \ud83d"}))
def test_register(browser, body):
    """Whatever registers gets no token, and can then be shown to the owner."""
    response = browser.post("/oauth/register", content=body, headers={"Content-Type": "application/json"})
    if response.status_code != 201:
        check_refused(response)
        return
    client = response.json()
    asked = browser.asked | {"client_id": client["client_id"], "redirect_uri": client["redirect_uris"][0]}
    assert browser.get("/oauth/authorize", params=asked).status_code == 200
    own = {name: client[name] for name in ("client_id", "client_secret") if name in client}
    check_refused(browser.post("/oauth/token", data={"grant_type": "client_credentials", **own}))


ASKED = "response_type", "client_id", "redirect_uri", "code_challenge", "code_challenge_method", "scope", "resource"


@one_in(2)
@every_slip_in("client_id", "redirect_uri")
@given(slips=mistakes(*ASKED, "state"))
def test_authorize(browser, slips):
    sent, wrong = spoiled(browser.asked, slips)
    response = browser.get("/oauth/authorize", params=sent)
    is_misdirected = sent.get("redirect_uri") and "redirect_uri" in wrong
    if response.status_code != 200 or is_misdirected or wrong & {"client_id", "code_challenge_method"}:
        check_refused(response)
    else:
        assert 'name="password"' in response.text


@one_in(2)
@every_slip_in("csrf", "password")
@given(
    slips=mistakes("csrf", "password", "username", "proof", "decision", "send", "chats", "reviewed", "new_key", *ASKED)
)
def test_consent(browser, slips):
    right = {"csrf": browser.csrf, "password": PASSWORD, "decision": "approve", "send": "ask", "chats": "Ann Archer"}
    sent, wrong = spoiled(browser.asked | right, slips)
    response = browser.post("/oauth/authorize", data=sent)
    if response.status_code >= 400 or wrong & {"csrf", "password", "username", "client_id"}:
        check_refused(response)
    elif response.status_code == 200:
        assert 'id="matched"' in response.text
    else:
        assert response.headers["location"].startswith(f"{CALLBACK}?code=")


def right_request(browser, kind):
    if kind == "client_credentials":
        return {"grant_type": kind, "client_id": "nightly", "client_secret": SECRET}
    known = {"grant_type": kind, "client_id": browser.asked["client_id"]}
    approved = browser.post("/oauth/authorize", data=browser.asked | {"csrf": browser.csrf, "password": TOKEN})
    code = dict(parse_qsl(urlsplit(approved.headers["location"]).query))["code"]
    if kind == "refresh_token":
        return known | {"refresh_token": browser.exchange(code).json()["refresh_token"]}
    return known | {"code": code, "redirect_uri": CALLBACK, "code_verifier": VERIFIER}


NEEDED = {
    "authorization_code": ("grant_type", "client_id", "code", "redirect_uri", "code_verifier"),
    "refresh_token": ("grant_type", "client_id", "refresh_token"),
    "client_credentials": ("grant_type", "client_secret"),
}


@pytest.mark.parametrize("spelling", ["data", "json"])
@pytest.mark.parametrize("kind", NEEDED)
def test_token(api, browser, kind, spelling):
    @one_in(8)
    @every_slip_in(*NEEDED[kind])
    @given(slips=mistakes(*NEEDED[kind], "client_id", "client_secret", "scope", "resource"))
    def check(slips):
        sent, wrong = spoiled(right_request(browser, kind), slips)
        response = browser.post("/oauth/token", **{spelling: sent})
        if response.status_code != 200 or wrong & {*NEEDED[kind]}:
            assert wrong
            check_refused(response)
        else:
            assert status_with(api, response.json()["access_token"]) == 200

    check()


BASIC = st.tuples(TYPED, TYPED).map(":".join) | TYPED
AUTHORIZATIONS = st.tuples(
    st.sampled_from([b"Basic ", b"basic", b"Bearer ", b""]),
    BASIC.flatmap(lambda pair: st.sampled_from([pair.encode(), pair.encode("latin-1", "replace")])).map(
        base64.b64encode
    )
    | st.sampled_from([b"nightly:secret", b"=", "é".encode()]),
).map(lambda parts: b"".join(parts).strip())
FIELDS = st.dictionaries(
    st.sampled_from(["grant_type", "client_id", "client_secret", "token", "code"]),
    st.sampled_from([*NEEDED]) | TYPED | JSON,
)


@one_in(2)
@given(
    st.sampled_from(["token", "revoke"]),
    st.sampled_from(["application/json", "application/x-www-form-urlencoded", "multipart/form-data", ""]),
    st.just("grant_type=client_credentials&token=a") | FIELDS.map(json.dumps) | FIELDS.map(urlencode) | TYPED,
    st.none() | AUTHORIZATIONS,
)
def test_a_body_or_a_header_in_the_wrong_shape(browser, endpoint, content_type, body, authorization):
    headers = {"Content-Type": content_type} | ({"Authorization": authorization} if authorization else {})
    check_refused(browser.post(f"/oauth/{endpoint}", content=body, headers=headers))


@one_in(4)
@given(st.sampled_from(["access_token", "refresh_token"]), mistakes("token", "client_id", "token_type_hint"))
def test_revoke(api, browser, kind, slips):
    """An unknown token is answered with 200, as RFC 7009 asks, and ends nothing."""
    tokens = browser.post("/oauth/token", data=right_request(browser, "authorization_code")).json()
    right = {"client_id": browser.asked["client_id"], "token": tokens[kind], "token_type_hint": kind}
    sent, wrong = spoiled(right, slips)
    response = browser.post("/oauth/revoke", data=sent)
    if response.status_code != 200 or "client_id" in wrong:
        check_refused(response)
    is_ended = response.status_code == 200 and "token" not in wrong
    assert status_with(api, tokens["access_token"]) == (401 if is_ended else 200)


@one_in(2)
@every_slip_in("csrf", "password")
@given(slips=mistakes("csrf", "username", "password", "then", "remember_me"))
def test_login(browser, slips):
    right = {"csrf": browser.csrf, "username": "admin", "password": PASSWORD, "then": "/console/chats"}
    sent, wrong = spoiled(right, slips)
    response = browser.post("/login", data=sent)
    if wrong & {"csrf", "password"} or sent.get("username", "") not in ("", "admin"):
        check_refused(response)
    else:
        assert re.fullmatch(r"/(console/\S*)?[?&]key=[\w-]+", response.headers["location"])


@one_in(10)
@given(TYPED.filter(bool), TYPED)
def test_a_login_link(browser, ticket, then):
    check_refused(browser.get("/login", params={"ticket": ticket, "then": then}))


@pytest.fixture(scope="module")
def owner(api):
    with Api(api.url, None) as owner:
        owner.csrf, owner.key = log_in(owner)
        yield owner


FORMS = {"allowlist": ("add", "remove"), "revoke": ("name",), "scheduled": ("id",), "chats": ("chat", "sender", "text")}


@one_in(4)
@given(st.sampled_from([*FORMS]), st.data())
def test_the_owners_forms(owner, page, data):
    right = {"csrf": owner.csrf, "add": "dan@example.com", "chat": "Ann Archer", "sender": "+12025550111", "text": "hi"}
    sent, wrong = spoiled(right, data.draw(mistakes(*FORMS[page], "csrf")))
    response = owner.post(f"/console/{page}", params=owner.key, data=sent)
    if response.status_code != 303 or "csrf" in wrong:
        check_refused(response)
