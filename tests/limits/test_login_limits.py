"""How long a login, a token and a throttle last, in docs/limits.md and docs/remote-access.md."""

import json
import re
import time

import pytest

from imessage_hub.access import credentials
from tests.access.test_documents import page, visitor
from tests.access.test_logins import log_in, refresh, status_with
from tests.access.test_oauth import CALLBACK, Browser, failure
from tests.world import Api

MINUTE, HOUR, DAY = 60, 3600, 86_400
PASSWORD = "correct horse"


@pytest.mark.parametrize(("form", "lasts"), [({}, 12 * HOUR), ({"remember_me": "true"}, 30 * DAY)])
def test_a_login_lasts_12_hours_or_30_days_if_it_is_remembered(api, set_time, form, lasts):
    """The browser here keeps its cookie, so it is the server that ends the login."""
    with Api(api.url, None) as browser:
        _, key = log_in(browser, **form)
        set_time(lasts - 1)
        assert browser.get("/console/chats", params=key).status_code == 200
        set_time(lasts)
        assert browser.get("/console/chats", params=key).status_code == 401


def test_the_approval_page_remembers_a_browser_for_30_days(api, set_time):
    browser = Browser(api.url)
    browser.approve(remember_me="true", new_key="kept")
    set_time(30 * DAY - 1)
    assert browser.approve(password="", key="kept").status_code == 302
    set_time(30 * DAY)
    assert browser.approve(password="", key="kept").status_code == 401


def check_throttle(set_time, attempt, *, most, seconds, status):
    """One attempt comes early, so it alone is forgotten first. Attempts that are turned away prolong nothing."""
    assert attempt().status_code == status
    set_time(10)
    assert [attempt().status_code for _ in range(most)] == [status] * (most - 1) + [429]
    set_time(seconds - 1)
    assert attempt().status_code == 429
    set_time(seconds)
    assert [attempt().status_code for _ in range(2)] == [status, 429]
    set_time(2 * seconds)


def test_10_failed_logins_are_forgotten_after_5_minutes(world, set_time):
    with Api(world.serve(AUTH_PASSWORD=PASSWORD).url, None) as browser:
        csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/login").text)[1]

        def attempt(password="wrong"):
            return browser.post("/login", data={"csrf": csrf, "password": password})

        check_throttle(set_time, attempt, most=10, seconds=5 * MINUTE, status=401)
        assert attempt(PASSWORD).status_code == 303


def test_10_wrong_secrets_are_forgotten_after_5_minutes(world, set_time):
    with Api(world.serve(OAUTH_CLIENT_SECRET=PASSWORD).url, None) as client:

        def attempt(secret="wrong"):
            form = {"grant_type": "client_credentials", "client_id": "nightly", "client_secret": secret}
            return client.post("/oauth/token", data=form)

        check_throttle(set_time, attempt, most=10, seconds=5 * MINUTE, status=401)
        assert attempt(PASSWORD).status_code == 200


def test_20_wrong_tokens_are_forgotten_after_a_minute(api, set_time):
    with Api(api.url, "wrong") as client:
        check_throttle(set_time, lambda: client.get("/v1/status"), most=20, seconds=MINUTE, status=401)


def test_10_fetches_of_metadata_are_forgotten_after_a_minute(api, site, set_time):
    browser = Browser(api.url)

    def attempt():
        return page(browser, client_id=f"{site.base}/{len(site.requests)}")

    check_throttle(set_time, attempt, most=10, seconds=MINUTE, status=200)
    assert len(site.requests) == 11


def test_a_metadata_document_has_16_kib_and_is_kept_for_5_minutes(api, site, set_time):
    browser = visitor(api, site.url)
    bare = {"client_id": site.url, "client_name": "Desk", "redirect_uris": [CALLBACK], "padding": ""}
    site.changes = {"padding": "x" * (16 * 1024 - len(json.dumps(bare)))}
    assert page(browser).status_code == 200
    site.changes["padding"] += "x"
    set_time(5 * MINUTE - 1)
    assert (page(browser).status_code, len(site.requests)) == (200, 1)
    set_time(5 * MINUTE)
    assert "within 5 s and 16,384 bytes" in page(browser).text


def test_an_access_token_lasts_an_hour(api, set_time, monkeypatch):
    """PyJWT reads the real clock, so the tokens are issued in the past."""
    browser = Browser(api.url)

    def status_at_the_age_of(seconds):
        monkeypatch.setattr(credentials.time, "time", lambda: time.time() - seconds)
        return status_with(api, browser.exchange(browser.code()).json()["access_token"])

    assert [status_at_the_age_of(seconds) for seconds in (HOUR - MINUTE, HOUR)] == [200, 401]


def test_a_replaced_refresh_token_works_for_a_minute(api, set_time):
    browser = Browser(api.url)
    first = browser.exchange(browser.code()).json()
    second = refresh(browser, first).json()
    set_time(MINUTE)
    assert refresh(browser, first).json()["refresh_token"] == second["refresh_token"]
    set_time(MINUTE + 1)
    assert failure(refresh(browser, first)) == (400, "invalid_grant")
