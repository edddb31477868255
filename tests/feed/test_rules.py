"""A webhook rule keeps its conversations and its place, and can be managed while the server runs."""

import json

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from imessage_hub.core import clock
from imessage_hub.feed import delivery
from tests.feed.test_news import stop
from tests.world import ANN, BOB, CAT, STRANGER, eventually


@pytest.fixture
def rules(world, receiver):
    """Writes the file, and returns once a server in this process has loaded it."""
    world.env["WATCH_ENABLED"] = "true"
    world.state.mkdir(mode=0o700, exist_ok=True)

    def write(*changes, text=None):
        good = {"webhook_url": f"{receiver.url}/hook", "chats": ["Book Club"], "debounce_ms": 0}
        draft = world.state / "draft"
        draft.write_text(text or json.dumps([good | change for change in changes]))
        draft.replace(world.state / "watch-config.json")
        if hasattr(world, "hub"):
            world.hub.webhooks.reload()

    return write


def rename(world, chat, name):
    world.store.db.execute("UPDATE chat SET display_name = ? WHERE ROWID = ?", (name, chat))


def only_delivery(world, receiver, chat, *others):
    for other in others:
        world.store.add(other, "not for the rule", ANN)
    row = world.store.add(chat, "for the rule", ANN)
    while (found := receiver.next())["newest_msg_id"] != row.id:
        assert found["chat_id"] not in others


def test_a_rule_follows_its_group_and_never_one_that_takes_the_name(world, receiver, rules):
    twin = world.store.chat(ANN, BOB, CAT, name="Surprise party")
    rules({})
    stop(world.start())
    rename(world, world.group, "Readers")
    usurper = world.store.chat(ANN, STRANGER, name="Book Club")
    rename(world, twin, "Readers")
    world.serve()
    only_delivery(world, receiver, world.group, usurper, twin)


@pytest.mark.parametrize("name_is_late", [False, True])
def test_a_rule_follows_a_group_that_was_rekeyed(world, receiver, rules, name_is_late):
    rules({})
    world.serve()
    rekeyed = world.store.chat(ANN, BOB, CAT, name="" if name_is_late else "Book Club")
    first = world.store.add(rekeyed, "first", ANN)
    if name_is_late:
        only_delivery(world, receiver, world.group, rekeyed)
        rename(world, rekeyed, "Book Club")
        world.store.add(world.bob, "unwatched", BOB)
    assert receiver.next()["since_msg_id_hint"] == first.id - 1
    rename(world, rekeyed, "Readers")
    only_delivery(world, receiver, rekeyed)


MISTAKES = [{"chats": ["Book Clb"]}, {"chats": [STRANGER]}, {"events": ["nope"]}, {"webhook_url": "htp://x"}, "[{"]


@pytest.mark.parametrize("worked_before", [False, True])
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mended_rule_gets_what_it_missed(world, receiver, rules, mistake, worked_before):
    api = world.serve()
    events = world.subscribe(api)
    if worked_before:
        rules({})
        only_delivery(world, receiver, world.group)
    rules(text=mistake) if isinstance(mistake, str) else rules(mistake)
    missed = world.store.add(world.group, "missed", ANN)
    events.until(missed)
    rules({})
    assert {"newest_msg_id": missed.id, "count": 1}.items() <= receiver.next().items()


def test_a_mended_name_repeats_nothing_for_the_others_across_a_restart(world, receiver, rules):
    rules({"chats": [ANN, "Book Clb"]})
    api = world.start()
    missed = world.store.add(world.group, "missed", ANN)
    seen = world.store.add(world.ann, "seen", ANN)
    eventually(lambda: json.loads((world.state / "watch-state.json").read_text())["last_seen_msg_id"] == seen.id)
    receiver.next()
    stop(api)
    rules({"chats": [ANN, "Book Club"]})
    world.serve()
    assert receiver.next()["newest_msg_id"] == missed.id
    world.store.add(world.ann, "next", ANN)
    assert receiver.next()["since_msg_id_hint"] == seen.id


def test_a_broken_rule_does_not_lose_its_place_to_one_with_the_same_url(world, receiver, rules):
    rules({}, {"chats": [ANN]})
    world.serve()
    rules({"events": ["nope"]}, {"chats": [ANN]})
    rename(world, world.group, "Readers")
    missed = world.store.add(world.group, "missed", ANN)
    only_delivery(world, receiver, world.ann)
    rules({}, {"chats": [ANN]})
    assert receiver.next()["newest_msg_id"] == missed.id


def test_expired_events_are_a_reset(world, receiver, rules, monkeypatch):
    rules({})
    events = world.subscribe(world.serve())
    rules(text="[{")
    events.until(world.store.add(world.group, "missed", ANN))
    monkeypatch.setattr(clock, "now", lambda now=clock.now: now() + 8 * clock.DAY)
    world.hub.feed.journal.prune()
    world.stop()
    del world.hub
    rules({})
    world.serve()
    assert receiver.next()["event"] == "reset"


def test_an_edit_is_loaded_without_a_restart(world, receiver, rules):
    world.start()
    rules({"chats": ["*"], "secret": "plain words"})
    eventually(lambda: (world.state / "watch-state.json").exists())
    only_delivery(world, receiver, world.store.chat(ANN, STRANGER))
    assert Webhook(b"plain words").verify(receiver.body, dict(receiver.headers))["event"] == "message_in"


def test_the_commands(world, receiver, rules):
    world.start()
    url = f"{receiver.url}/hush"
    added = world.json("webhook", "add", url, "--chat", "Book Club", "--debounce-ms", 0, "--header", "X-Key: hush")
    only_delivery(world, receiver, world.group, world.ann)
    assert Webhook(added["secret"]).verify(receiver.body, dict(receiver.headers))["count"] == 1
    with pytest.raises(WebhookVerificationError):
        Webhook(added["secret"]).verify(receiver.body + b" ", dict(receiver.headers))
    listed = world.cli("webhook", "list").stdout
    assert ("Book Club" in listed, "hush" in listed, added["secret"] in listed) == (True, False, False)
    world.cli("webhook", "test", 1)
    assert (receiver.next()["event"], receiver.headers["X-Key"]) == ("test", "hush")
    receiver.status = 500
    assert "HTTP 500" in world.cli("webhook", "test", 1, status=1).stderr
    receiver.next()
    receiver.status = 200
    for refused in (("add", "ftp://x", "--chat", "*"), ("add", url, "--chat", "Nobody"), ("remove", 0)):
        world.cli("webhook", *refused, status=1)
    assert world.json("webhook", "remove", 1)["remaining"] == 0
    world.store.add(world.group, "while there was no rule", ANN)
    world.cli("webhook", "add", url, "--chat", "*", "--debounce-ms", 0)
    assert world.store.add(world.ann, "hi", ANN).id == receiver.next()["newest_msg_id"]
    assert (world.state / "watch-config.json").stat().st_mode & 0o777 == 0o600


def test_a_file_that_does_not_parse_is_not_overwritten(world, receiver, rules):
    rules(text="[{")
    world.cli("webhook", "add", receiver.url, "--chat", "*", status=1)
    assert (world.state / "watch-config.json").read_text() == "[{"


def test_the_time_limit_is_for_the_whole_delivery(world, receiver, rules, monkeypatch):
    monkeypatch.setattr(delivery, "_TIMEOUT", 0.3)
    rules({"webhook_url": f"{receiver.url}/drip"})
    world.serve()
    world.store.add(world.group, "hi", ANN)
    [endpoint] = world.hub.webhooks.endpoints
    assert eventually(lambda: endpoint.failure or endpoint.last_success) == "TimeoutError"
