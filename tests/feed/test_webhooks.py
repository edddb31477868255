"""Webhooks, against a real receiver on loopback."""

import hmac
import json
import queue
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from imessage_hub.feed import endpoint
from tests.world import ANN, BOB, ago, eventually


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status = 200
        self.posts = queue.Queue()
        self.release = threading.Event()

    def next(self):
        self.path, self.headers, self.body = self.posts.get(timeout=10)
        return json.loads(self.body)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, status = self.rfile.read(int(self.headers["Content-Length"])), self.server.status
        if self.path == "/drip":
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.0 200 OK\r\n")
                for _ in range(40):
                    self.wfile.write(b"X-Drip: 1\r\n")
                    self.server.release.wait(0.05)
                self.wfile.write(b"\r\n")
            return
        if self.path == "/slow":
            self.server.release.wait(10)
        else:
            self.server.posts.put((self.path, self.headers, body))
        self.send_response(status)
        self.send_header("Location", "/redirected")
        self.end_headers()

    def log_message(self, *_):
        pass


def watch(world, receiver, *rules):
    defaults = {"webhook_url": f"{receiver.url}/hook", "chats": [world.ann], "debounce_ms": 0}
    world.env |= {"WATCH_ENABLED": "true", "WATCH_RULES": json.dumps([defaults | rule for rule in rules or [{}]])}


def test_a_burst_is_one_signed_notification_without_content(world, receiver):
    world.store.add(world.ann, "from before", ANN, date=ago(minutes=1))
    headers = {"Authorization": "Bearer key", "Content-Type": "text/evil", "x-signature-sha256": "forged"}
    watch(world, receiver, {"chats": ["(202) 555-0111"], "debounce_ms": 400, "secret": "shared", "headers": headers})
    world.serve()
    rows = [world.store.add(world.ann, "private words", ANN, date=ago(seconds=3 - number)) for number in range(3)]
    payload = receiver.next()
    assert payload.pop("occurred_at_iso")[-6:] in ("-07:00", "-08:00")
    assert payload == {
        "event": "message_in",
        "chat_id": world.ann,
        "newest_msg_id": rows[-1].id,
        "count": 3,
        "since_msg_id_hint": rows[0].id - 1,
    }
    assert receiver.headers.get_all("X-Signature-SHA256") == [
        "sha256=" + hmac.new(b"shared", receiver.body, "sha256").hexdigest()
    ]
    assert (receiver.headers["Authorization"], receiver.headers.get_all("Content-Type")) == (
        "Bearer key",
        ["application/json"],
    )
    assert receiver.headers["User-Agent"].startswith("imessage-mcp-server/")


def test_what_fires(world, receiver):
    watch(
        world,
        receiver,
        {},
        {"webhook_url": f"{receiver.url}/all", "events": ["message_out", "delivered", "read_receipt"]},
    )
    store = world.store
    store.add(world.ann, "from before", ANN)
    world.serve()
    store.add(world.ann, None, ANN, item_type=2)
    store.add(world.ann, None, ANN)
    store.add(world.ann, "backfill", ANN, date=ago(days=1))
    store.add(world.bob, "unwatched", BOB)
    mine = store.add(world.ann, "out", is_delivered=0)
    steps = [
        lambda: None,
        lambda: store.update(mine, is_delivered=1),
        lambda: store.update(mine, is_read=1),
        lambda: store.tapback(mine, 2000, ANN),
    ]
    fired = []
    for step in steps:
        step()
        fired.append((receiver.next()["event"], receiver.path))
    assert fired == [("message_out", "/all"), ("delivered", "/all"), ("read_receipt", "/all"), ("reaction", "/hook")]


@pytest.mark.parametrize("status", [500, 307])
def test_after_an_outage_the_next_notification_covers_the_gap(world, receiver, monkeypatch, status):
    monkeypatch.setattr(endpoint, "_RETRY_WAITS", (0.01, 0.02, 0.04))
    watch(world, receiver)
    world.serve()
    receiver.status = status
    lost = world.store.add(world.ann, "during", ANN)
    assert [(receiver.next()["count"], receiver.path) for _ in range(4)] == [(1, "/hook")] * 4
    with pytest.raises(queue.Empty):
        receiver.posts.get(timeout=0.4)
    receiver.status = 200
    world.store.add(world.ann, "after", ANN)
    assert {"count": 2, "since_msg_id_hint": lost.id - 1}.items() <= receiver.next().items()


def test_a_restart_loses_nothing_and_repeats_nothing(world, receiver):
    watch(world, receiver)
    api = world.start()
    delivered = world.store.add(world.ann, "delivered", ANN)
    receiver.next()
    eventually(lambda: json.loads((world.state / "watch-state.json").read_text())["last_seen_msg_id"] == delivered.id)
    receiver.status = 500
    world.store.add(world.ann, "refused", ANN)
    receiver.next()
    api.process.kill()
    api.process.wait()
    world.store.add(world.ann, "while it was down", ANN)
    receiver.status = 200
    world.start()
    assert {"count": 2, "since_msg_id_hint": delivered.id}.items() <= receiver.next().items()


def test_a_slow_endpoint_delays_no_other(world, receiver):
    watch(world, receiver, {"webhook_url": f"{receiver.url}/slow"}, {})
    world.serve()
    for _ in range(2):
        assert world.store.add(world.ann, "hi", ANN).id == receiver.next()["newest_msg_id"]
    assert not world.hub.webhooks.endpoints[0].last_success


def test_a_bad_rule_is_named_without_its_secrets_and_the_others_run(world, receiver):
    good = {"webhook_url": f"{receiver.url}/hook", "chats": [world.ann, "Nobody"], "debounce_ms": 0}
    bad = [
        {"chats": []},
        {"headers": {"X-Key": "hush\n"}},
        {"webhook_url": "ftp://hush@example.com"},
        {"events": ["nope"]},
        {"secret": ["hush"]},
    ]
    world.state.mkdir()
    (world.state / "watch-config.json").write_text(
        json.dumps({"rules": [good | rule for rule in bad] + [good]}), encoding="utf-8-sig"
    )
    world.start(WATCH_ENABLED="TRUE")
    world.store.add(world.ann, "hi", ANN)
    assert receiver.next()["count"] == 1
    log = world.stderr()
    for number, cause in enumerate(("chats", "X-Key", "webhook_url", "events", "secret", "Nobody"), 1):
        assert any(f"rule {number}" in line and cause in line for line in log.splitlines())
    assert "hush" not in log


def test_a_receiver_is_not_woken_before_it_can_read(world, receiver):
    watch(world, receiver)
    api = world.serve()
    unlinked = world.store.add(world.bob, "no chat yet", BOB, link=False)
    world.store.add(world.ann, "hello", ANN)
    threading.Timer(1, world.store.link, (unlinked,)).start()
    assert api.texts("get_recent_messages", chat=ANN, since_msg_id=receiver.next()["since_msg_id_hint"]) == ["hello"]


def test_a_command_that_watches_another_file_does_not_silence_the_server(world, receiver, tmp_path):
    copy = tmp_path / "copy.db"
    world.store.db.execute("VACUUM INTO ?", (str(copy),))
    world.spawn("watch", IMESSAGE_DB_PATH=str(copy))
    eventually(lambda: list(world.state.rglob("*feed*")))
    watch(world, receiver)
    world.start()

    def announced():
        world.store.add(world.ann, "hello", ANN)
        return not receiver.posts.empty()

    eventually(announced)
