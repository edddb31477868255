"""Clients whose id is the address of a document, which the test serves over HTTPS on loopback."""

import datetime
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client
from mcp.client.auth import AuthorizationCodeResult, OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

from imessage_hub.access.oauth import documents, fetch
from imessage_hub.core.errors import BadArgument
from tests.access.test_oauth import CALLBACK, Browser, Storage, failure
from tests.world import Api

NAME = "client.test"


def write_certificate(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string(f"CN={NAME}"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(NAME)]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append(self.path)
        document = {"client_id": f"https://{self.headers['Host']}{self.path}", "client_name": "Desk"}
        body = json.dumps(document | {"redirect_uris": [CALLBACK]} | site.changes).encode()
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "/client.json")
        self.end_headers()
        self.wfile.write(body)
        while self.path == "/endless" and not site.done.wait(0.05):
            self.wfile.write(b" ")

    def log_message(self, *_):
        pass


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Every name resolves to it, and its address passes for public."""
    write_certificate(certificate := tmp_path / "site.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)

    async def resolve(host):
        return ["127.0.0.1"]

    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(fetch, "_resolve", resolve)
    monkeypatch.setattr(fetch, "is_public", lambda address: address == "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.changes, server.done = [], {}, threading.Event()
        server.handle_error = lambda *_: None
        server.base = f"https://{NAME}:{server.server_port}"
        server.url = f"{server.base}/client.json"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


def visitor(api, client_id):
    browser = Browser(api.url)
    browser.registered["client_id"] = browser.asked["client_id"] = client_id
    return browser


def page(browser, **changes):
    return browser.get("/oauth/authorize", params=browser.asked | changes)


@pytest.mark.anyio
async def test_the_official_client_logs_in_with_its_document(world, api, site):
    landed = {}

    async def log_in(url):
        browser = Browser(api.url)
        browser.asked = dict(parse_qsl(urlsplit(url).query))
        assert f"<strong>{NAME}:{site.server_port}</strong>" in page(browser).text
        landed.update(parse_qsl(urlsplit(browser.approve().headers["location"]).query))

    async def callback():
        return AuthorizationCodeResult(**landed)

    storage, metadata = Storage(), OAuthClientMetadata(redirect_uris=[CALLBACK], token_endpoint_auth_method="none")
    auth = OAuthClientProvider(f"{api.url}/mcp", metadata, storage, log_in, callback, client_metadata_url=site.url)
    http = httpx2.AsyncClient(auth=auth, timeout=60, trust_env=False)
    async with Client(streamable_http_client(f"{api.url}/mcp", http_client=http)) as client:
        assert not (await client.call_tool("imessage_list_chats", {})).is_error
    assert storage.client.client_id == site.url
    assert [client.name for client in world.hub.clients.all()] == ["Desk"]
    assert site.requests == ["/client.json"]


def test_only_the_page_fetches_and_it_follows_a_changed_document(world, api, site, monkeypatch):
    monkeypatch.setenv("https_proxy", api.url)  # which would refuse the tunnel
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(documents, "_FRESH", 0)
    site.changes = {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"]}
    browser = visitor(api, site.url)
    assert failure(browser.exchange("code")) == (401, "invalid_client")
    assert site.requests == []
    tokens = browser.exchange(browser.code()).json()
    for changes in ({"redirect_uri": ""}, {"redirect_uri": f"{CALLBACK}2"}):
        assert page(browser, **changes).status_code == 400
    assert page(browser, code_challenge="", code_challenge_method="").status_code == 400
    site.changes = {"redirect_uris": [f"{CALLBACK}2"]}
    assert page(browser).status_code == 400
    site.requests.clear()
    world.stop()
    again = visitor(world.serve(), site.url)
    tokens = again.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"]).json()
    assert Api(again.url, tokens["access_token"]).get("/v1/status").status_code == 200
    assert site.requests == []


def test_a_wrong_document_is_refused_and_not_kept(api, site):
    browser = visitor(api, site.url)
    for changes in (
        {"client_id": f"{site.url}2"},
        {"client_secret": "shared"},
        {"token_endpoint_auth_method": "private_key_jwt"},
        {"redirect_uris": [CALLBACK, "javascript:alert(1)"]},
        {"redirect_uris": None},
        {"padding": "x" * fetch.MAX_BYTES},
    ):
        site.changes = changes
        assert page(browser).status_code == 400, changes
    site.changes = {}
    assert page(browser).status_code == 200


def test_only_a_plain_https_address_with_its_own_certificate_is_asked(api, site, monkeypatch):
    browser = visitor(api, site.url)
    for url in (
        site.url.replace("https", "http"),
        site.url.replace(NAME, f"user@{NAME}"),
        site.url.replace(NAME, "other.test"),
        f"{site.base}/",
        f"{site.base}/a/%2e%2e/client.json",
        f"{site.url}#part",
        site.url + "x" * 500,
        "https://[/x",
        site.url.replace(NAME, "xn--"),
    ):
        assert page(browser, client_id=url).status_code == 400, url
    monkeypatch.delenv("SSL_CERT_FILE")
    assert page(browser).status_code == 400
    assert site.requests == []


def test_a_redirect_is_not_followed_and_an_endless_answer_is_dropped(api, site, monkeypatch):
    assert page(visitor(api, f"{site.base}/moved")).status_code == 400
    assert site.requests == ["/moved"]
    monkeypatch.setattr(fetch, "SECONDS", 0.3)
    assert "could not be fetched" in page(visitor(api, f"{site.base}/endless")).text


def test_strangers_share_a_few_fetches_and_lock_out_no_approved_client(api, site, monkeypatch):
    monkeypatch.setattr(documents, "_FRESH", 0)
    monkeypatch.setattr(documents, "_FETCHES_A_MINUTE", 3)
    browser = visitor(api, site.url)
    assert browser.exchange(browser.code()).status_code == 200
    assert [page(browser, client_id=f"{site.base}/{number}").status_code for number in range(3)] == [200, 429, 429]
    assert [page(browser).status_code for _ in range(4)] == [200, 200, 200, 429]
    assert len(site.requests) == 6


def test_which_addresses_are_public():
    inside = """0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.8 192.168.1.1 198.18.0.1 224.0.0.1
        255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2001::1 2001:db8::1
        2002:a00:1::1 fc00::1 fe80::1%en0 fec0::1 ff0e::1"""
    assert list(filter(fetch.is_public, inside.split())) == []
    assert all(map(fetch.is_public, ["93.184.216.34", "2606:2800::1", "64:ff9b::93.184.216.34"]))


@pytest.mark.anyio
async def test_only_a_checked_address_is_connected_to(monkeypatch):
    """The resolver and the connection are both stubs, so nothing is sent."""
    answers, connected = [["10.0.0.1", "2606:2800::1", "93.184.216.34"], ["127.0.0.1"]], []

    async def resolve(host):
        return answers.pop(0)

    async def connect(self, request):
        connected.append((request.url.host, request.headers["host"], request.extensions["sni_hostname"]))
        raise httpx2.ConnectError("It is a stub.")

    monkeypatch.setattr(fetch, "_resolve", resolve)
    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", connect)
    for scheme in ("http", "https", "https"):
        with pytest.raises(BadArgument):
            await fetch.fetch(f"{scheme}://{NAME}/client.json")
    assert connected == [("2606:2800::1", NAME, NAME), ("93.184.216.34", NAME, NAME)]
    assert answers == []
