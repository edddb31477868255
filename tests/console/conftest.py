"""One browser for a module, a logged-in page, and an HTTPS reverse proxy on loopback."""

import http.client
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from tests.world import TOKEN

DOMAIN = "mac.example.com"


@pytest.fixture(scope="module")
def browser(chromium):
    arguments = [*chromium["args"], f"--host-resolver-rules=MAP {DOMAIN} 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**chromium | {"args": arguments})


@pytest.fixture
def page(browser):
    """The content policy is off, so that only escaping keeps markup inert."""
    with browser.new_context(bypass_csp=True, ignore_https_errors=True) as context:
        context.set_default_timeout(10_000)
        yield context.new_page()


def log_in(page, url, password=TOKEN):
    page.goto(url)
    page.fill("[name=password]", password)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    return page


@pytest.fixture
def console(page, api):
    return log_in(page, api.url)


@pytest.fixture
def proxy(tmp_path):
    """It answers at `url`, and passes requests on to the `upstream` that the test sets."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            upstream = http.client.HTTPConnection(server.upstream.removeprefix("http://"), timeout=10)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream.request(self.command, self.path, body, {**self.headers, "X-Forwarded-For": "203.0.113.7"})
            with upstream.getresponse() as response:
                self.send_response_only(response.status)
                for header in response.getheaders():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(response.read())
            upstream.close()

        def do_POST(self):
            self.do_GET()

    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={DOMAIN} -keyout proxy.key -out proxy.crt"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "proxy.crt", tmp_path / "proxy.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        server.url = f"https://{DOMAIN}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
