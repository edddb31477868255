"""A client that the owner makes for a custom GPT: a secret and a fixed redirect instead of PKCE."""

import pytest

from imessage_hub.access.oauth import registry
from tests.access.test_oauth import CALLBACK, Browser, failure
from tests.world import Api


def without_pkce(browser):
    del browser.asked["code_challenge"], browser.asked["code_challenge_method"]
    return browser


@pytest.fixture
def gpt(world, api):
    made = world.json("token", "create-client", "My GPT", "--redirect", CALLBACK)
    browser = Browser(api.url)
    browser.registered, browser.asked["client_id"] = made, made["client_id"]
    browser.secret = {"client_secret": made["client_secret"]}
    return browser


def log_in(gpt, **form):
    return gpt.exchange(gpt.code(**form), code_verifier="", **gpt.secret).json()


def test_it_logs_in_without_pkce_and_lasts_until_it_is_revoked(world, api, gpt, monkeypatch):
    monkeypatch.setattr(registry, "_UNAPPROVED", 0)
    first = log_in(without_pkce(gpt))
    assert gpt.post("/oauth/revoke", data={"token": first["access_token"], **gpt.registered}).status_code == 200
    assert Api(api.url, first["access_token"]).get("/v1/status").status_code == 401
    Browser(api.url)  # pushes out every registration that is not the owner's
    tokens = log_in(gpt, send="never")
    tokens = gpt.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"], **gpt.secret).json()
    caller = Api(api.url, tokens["access_token"])
    assert caller.get("/v1/conversations").status_code == 200
    listed = [(one["name"], one["kind"], one["send"]) for one in world.json("token", "list")]
    assert listed == [("My GPT", "confidential", "never")]

    code = gpt.code()
    world.cli("token", "revoke", "My GPT")
    assert caller.get("/v1/conversations").status_code == 401
    assert failure(gpt.exchange(code, code_verifier="", **gpt.secret)) == (401, "invalid_client")
    assert gpt.get("/oauth/authorize", params=gpt.asked).status_code == 400


def test_it_needs_its_secret_and_the_owners_approval(api, gpt):
    assert failure(gpt.exchange(gpt.code(), code_verifier="", **gpt.secret)) == (400, "invalid_request")
    without_pkce(gpt)
    for secret in ("", "wrong"):
        assert failure(gpt.exchange(gpt.code(), code_verifier="", client_secret=secret)) == (401, "invalid_client")
    assert failure(gpt.token(grant_type="client_credentials", **gpt.secret)) == (400, "unauthorized_client")
    assert Api(api.url, gpt.secret["client_secret"]).get("/v1/status").status_code == 401
    assert gpt.approve(password="wrong").status_code == 401


def test_a_client_that_registered_itself_still_needs_pkce(api):
    browser = without_pkce(Browser(api.url, token_endpoint_auth_method="client_secret_post", source="owner"))
    assert browser.get("/oauth/authorize", params=browser.asked).status_code == 400


def test_only_the_owner_moves_its_redirect(world, gpt):
    moved = f"{CALLBACK}/moved"

    def statuses():
        asked = [gpt.asked | {"redirect_uri": uri} for uri in (CALLBACK, moved)]
        return [gpt.get("/oauth/authorize", params=params).status_code for params in asked]

    assert statuses() == [200, 400]
    world.cli("token", "set-redirect", "My GPT", "--redirect", moved)
    assert statuses() == [400, 200]
    assert "https" in world.cli("token", "create-client", "b", "--redirect", "http://localhost/", status=1).stderr
