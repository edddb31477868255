"""The console's pages on a million messages, with a full audit log."""

import http.client
import re
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from bench.rig import TOKEN, Http, archive, server, table, timed

_VIEW = b'{"timestamp":"2026-03-14T09:00:00Z","client_id":"master-token","tool":"console","status":"success"}\n'


def logged_in(port):
    """A function that fetches a page as the owner's browser does."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    cookies = []

    def fetch(path, body=None):
        headers = {"Cookie": "; ".join(cookies), "Content-Type": "application/x-www-form-urlencoded"}
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()  # the server would close it while it idles
        assert response.status < 400, (path, response.status)
        cookies.extend(cookie.partition(";")[0] for cookie in response.headers.get_all("set-cookie", []))
        return response.headers.get("location") or text

    csrf = re.search(r'name="csrf" value="(\w+)"', fetch("/"))[1]
    key = fetch("/login", urlencode({"csrf": csrf, "password": TOKEN})).rpartition("key=")[2]
    return lambda page, query: fetch(f"/console/{page}?{urlencode(query | {'key': key})}")


def run():
    with tempfile.TemporaryDirectory() as state:
        Path(state, "logs").mkdir(mode=0o700)
        for name in ("audit.log", "audit.log.1"):
            Path(state, "logs", name).write_bytes(_VIEW * (10_000_000 // len(_VIEW)))
        with server(archive("large"), IMESSAGE_MCP_DIR=state, ENABLE_AUDIT_LOG="true") as process:
            client, fetch = Http(process.port), logged_in(process.port)
            client.get("/v1/find", q="dinner")
            figures = client.get("/v1/stats")
            partners = figures["top_people"] + figures["top_groups"]
            chat = max(partners, key=lambda one: one["sent"] + one["received"])["chat_id"]
            day = f"{sorted(figures['by_month'])[len(figures['by_month']) // 2]}-15"
            middle = re.search(r'id="m(\d+)"', fetch("chats", {"chat": chat, "date": day}))[1]
            pages = {
                "Conversations, with the busiest at its end": ("chats", {"chat": chat}),
                "The same at a date": ("chats", {"chat": chat, "date": day}),
                "The same around a message": ("chats", {"message": middle}),
                "Exact search, a common word": ("search", {"q": "dinner"}),
                "Exact search, no match": ("search", {"q": "zqxjkw"}),
                "Find, without models": ("search", {"q": "where is dinner tonight", "mode": "find"}),
                "Statistics, everything": ("stats", {}),
                "Statistics, busiest chat": ("stats", {"chat": chat}),
                "Scheduled, with none waiting": ("scheduled", {}),
                "Activity, behind 20 MB of page views": ("activity", {}),
            }
            times = {name: timed(lambda page=page: fetch(*page), 30, 1)[0] for name, page in pages.items()}
            table(["Page", "Served in"], [[name, "{:.0f} ({:.0f})".format(*took)] for name, took in times.items()])
