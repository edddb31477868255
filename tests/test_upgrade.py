"""Everything that version 0.1.0 left on disk still works.

That release's own code, taken from the repository's history, writes it. Both versions are driven from outside.
"""

import json
import re
import subprocess
import sys
import threading
from urllib.parse import parse_qsl, urlsplit

import pytest
from authlib.oauth2.rfc7636 import create_s256_code_challenge

from tests.feed.test_webhooks import Receiver
from tests.world import ANN, BOB, CAT, ROOT, STRANGER, Api, ago, error_of

RELEASE = "7ef102f"
CALLBACK = "https://client.example.com/callback"


@pytest.fixture(scope="module")
def released_source(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs commit {RELEASE}; in a shallow clone, run `git fetch --unshallow`")
    folder = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder / "src"


class Installation:
    """A world that runs the release until `upgrade` is called, and this checkout from then on."""

    def __init__(self, world, source):
        self.world = world
        self.server = None
        del world.env["RELAY_TOKEN"]  # The owner's token must come from the state folder.
        (world.home / "simulator.json").unlink()  # The release would refuse a field that was added since.
        world.env["PYTHONPATH"] = str(source)
        self._current, world.program = world.program, [sys.executable, "-P", "-m", "imessage_hub"]
        where = [sys.executable, "-P", "-c", "import imessage_hub; print(imessage_hub.__file__)"]
        assert subprocess.check_output(where, env=world.env, text=True).startswith(str(source))
        self.token = None

    def serve(self):
        """The owner's client, always with the token that the release generated."""
        api = self.world.start()
        self.server = api.process
        self.token = self.token or (self.world.state / "token").read_text().strip()
        api.headers["Authorization"] = f"Bearer {self.token}"
        return api

    def upgrade(self):
        if self.server:
            self.server.terminate()
            self.server.wait(30)
        del self.world.env["PYTHONPATH"]
        self.world.program = self._current

    def caller(self, api, token):
        return self.world.cleanup.enter_context(Api(api.url, token))


@pytest.fixture
def installed(world, released_source):
    return Installation(world, released_source)


def test_tokens_keep_their_grants_and_the_allowlist_stays(world, installed):
    world.store.add(world.ann, "from Ann", ANN)
    world.store.add(world.bob, "from Bob", BOB)
    installed.serve()
    reader = world.json("token", "create", "reader", "--chat", "Ann Archer")["token"]
    writer = world.json("token", "create", "writer", "--send", "allow")["token"]
    world.json("allow", STRANGER)
    installed.upgrade()

    owner = installed.serve()
    reader, writer = installed.caller(owner, reader), installed.caller(owner, writer)
    assert sorted(owner.texts("search_messages", query="from")) == ["from Ann", "from Bob"]
    assert reader.texts("search_messages", query="from") == ["from Ann"]
    assert reader.send_text(to=ANN, text="hi").status_code == 403
    assert error_of(writer.send_text(to="+12025550191", text="hi")) == (403, "disallowed_recipient")
    assert writer.send_text(to=STRANGER, text="hi").json()["correlation_status"] == "complete"
    assert world.outgoing() == 1


def test_an_oauth_client_stays_logged_in(world, installed):
    def caller(api, token=None):
        client = installed.caller(api, token)
        client.headers["Host"] = "127.0.0.1"  # A token names its server, whose port here changes with each start.
        return client

    world.store.add(world.ann, "from Ann", ANN)
    world.store.add(world.bob, "from Bob", BOB)
    browser, verifier = caller(installed.serve()), "v" * 43
    registered = browser.post("/oauth/register", json={"redirect_uris": [CALLBACK]}).json()
    client = {"client_id": registered["client_id"], "redirect_uri": CALLBACK}
    asked = client | {"response_type": "code", "code_challenge_method": "S256"}
    asked["code_challenge"] = create_s256_code_challenge(verifier)
    csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/oauth/authorize", params=asked).text)[1]
    consent = {"csrf": csrf, "password": installed.token, "send": "never", "chats": "Ann Archer"}
    landed = browser.post("/oauth/authorize", data=asked | consent).headers["location"]
    exchange = {"grant_type": "authorization_code", "code": dict(parse_qsl(urlsplit(landed).query))["code"]}
    issued = browser.post("/oauth/token", data=client | exchange | {"code_verifier": verifier}).json()
    installed.upgrade()

    api = installed.serve()
    refresh = {"client_id": client["client_id"], "grant_type": "refresh_token"}
    renewed = caller(api).post("/oauth/token", data=refresh | {"refresh_token": issued["refresh_token"]}).json()
    for tokens in (issued, renewed):
        assert caller(api, tokens["access_token"]).texts("search_messages", query="from") == ["from Ann"]


def test_a_repeated_key_sends_nothing_and_an_upload_can_still_be_sent(world, installed):
    """A request is recognised by a hash under the key file, so this also proves that the key is kept."""

    def keyed_sends(owner):
        client = installed.caller(owner, token)
        with_file = {"conversation_id": world.guid(world.group), "media": [{"media_id": used}]}
        return [
            owner.send_text("rest", to=ANN, text="by REST").json(),
            client.send_text("rest", text="by a client", **with_file).json(),
            json.loads(client.blocks("send_message", to="Bobby", message="by MCP", idempotency_key="mcp")[-1]),
            world.json("send", ANN, "-m", "by command", "--idempotency-key", "cli"),
        ]

    def identities(receipts):
        return [(receipt["request_id"], [row["message_id"] for row in receipt["messages"]]) for receipt in receipts]

    owner = installed.serve()
    token = world.json("token", "create", "writer", "--send", "allow")["token"]
    client = installed.caller(owner, token)
    used, unused = (client.upload(name, name.encode()).json()["media"]["media_id"] for name in ("a.txt", "b.txt"))
    stored = identities(owner.settled(receipt) for receipt in keyed_sends(owner))
    installed.upgrade()

    owner = installed.serve()
    assert identities(keyed_sends(owner)) == stored
    assert identities(owner.ok(f"/v1/requests/{request}") for request, _ in stored) == stored
    assert error_of(owner.send_text("rest", to=ANN, text="other words")) == (409, "duplicate_request")
    assert (len(world.reached_mac()), world.outgoing()) == (4, 5)

    receipt = installed.caller(owner, token).send_text(to=ANN, media=[{"media_id": unused}]).json()
    [sent] = owner.settled(receipt)["messages"]
    assert owner.get(f"/v1/media/at_0_{sent['message_id']}", params={"download": "true"}).content == b"b.txt"


def test_subscribers_and_webhooks_go_on_where_they_were(world, installed):
    store, receiver = world.store, world.cleanup.enter_context(Receiver())
    threading.Thread(target=receiver.serve_forever, args=(0.01,), daemon=True).start()
    world.cleanup.callback(receiver.shutdown)
    world.state.mkdir(mode=0o700, exist_ok=True)
    rule = {"webhook_url": f"{receiver.url}/hook", "chats": [ANN], "debounce_ms": 0}
    (world.state / "watch-config.json").write_text(json.dumps({"rules": [rule]}))
    world.env["WATCH_ENABLED"] = "true"
    store.add(world.ann, "from before", ANN)
    events = world.subscribe(installed.serve(), token=installed.token)
    seen = store.add(world.ann, "seen", ANN)
    events.until(seen)
    assert receiver.next()["newest_msg_id"] == seen.id
    receiver.status = 500
    owed = store.add(world.ann, "journalled, but not delivered", ANN)
    assert receiver.next()["newest_msg_id"] == owed.id
    installed.upgrade()
    while not receiver.posts.empty():  # These are the release's own retries.
        receiver.next()

    receiver.status = 200
    meanwhile = store.add(world.ann, "while nothing ran", ANN)
    resumed = world.subscribe(installed.serve(), token=installed.token, last=events.last_id)
    replayed = resumed.until(store.add(world.group, "marker", CAT))
    assert [(event["event"], event["message_id"]) for event in replayed] == [
        ("message.created", owed.guid),
        ("message.created", meanwhile.guid),
    ]
    posts = [receiver.next()]
    while posts[-1]["newest_msg_id"] != meanwhile.id:
        posts.append(receiver.next())
    assert (posts[0]["since_msg_id_hint"], sum(post["count"] for post in posts)) == (seen.id, 2)


@pytest.mark.parametrize(("shape", "mark"), [("jsonl", "deleted_from_messages"), ("markdown", "since deleted")])
def test_exporting_again_loses_nothing(world, installed, tmp_path, shape, mark):
    def export():
        return world.json("export", folder, "--format", shape, "--attachments")

    def files():
        return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}

    store, folder = world.store, tmp_path / "out"
    gone_early = store.add(world.ann, "gone before the upgrade", ANN, date=ago(days=4))
    gone_late = store.add(world.ann, "gone after it", ANN, date=ago(days=3), files={"lease.pdf": b"the lease"})
    store.add(world.ann, "still here", date=ago(days=2), files={"map.txt": b"the map"})
    store.add(world.group, "in the group", BOB, date=ago(days=1))
    export()
    store.delete(gone_early)
    assert export()["kept"] == 1
    before = files()
    installed.upgrade()

    store.delete(gone_late)
    store.add(world.ann, "brand new", ANN)
    assert export()["kept"] == 2
    after = files()
    assert after.keys() == before.keys()
    copies = {path.name: data for path, data in after.items() if path.parent != folder}
    assert sorted(copies.values()) == [b"the lease", b"the map"]
    lines = [line for path in sorted(after) if path.parent == folder for line in after[path].decode().splitlines()]
    for words in ("gone before the upgrade", "gone after it", "still here", "in the group", "brand new"):
        assert [mark in line for line in lines if words in line] == [words.startswith("gone")]
    assert all(any(name in line for line in lines) for name in copies)
