"""Catch-up knows what awaits a reply, what matters in a busy group, and whose birthday is near."""

import json
from datetime import date, timedelta
from pathlib import Path

import pytest

from imessage_hub.history import catchup
from imessage_hub.simulator import blobs
from imessage_hub.simulator.people import Card, add_cards
from tests.world import ANN, BOB, CAT, ago

OWNER = Card("Sam", "Stone", ("me@example.com",), nickname="Sammy", is_me=True)


@pytest.mark.parametrize("name", ["tuning", "held_out", "fresh"])
def test_precision_and_recall_of_owing_a_reply(world, name):
    """The endings are model-labelled. Change the rules against the tuning set only."""
    endings = [*map(json.loads, Path(__file__).with_name(f"endings_{name}.jsonl").read_text().splitlines())]
    add_cards(world.home, [OWNER], "Own")
    store, chats = world.store, {}
    with store.together():
        for number, ending in enumerate(endings):
            other = f"p{number}@example.com"
            chat = store.chat(other, BOB, name=f"Group {number}") if ending["group"] else store.chat(other)
            chats[world.guid(chat)] = ending
            for minute, (who, text) in enumerate(ending["lines"]):
                sender, when = {"me": None, "ann": other, "bob": BOB}[who], ago(minutes=60 - minute)
                files = {"photo.jpg": None} if text == "[photo]" else None
                store.add(chat, None if files else text, sender, files=files, date=when)
    items = world.serve().ok("/v1/catch-up", max_chars=1_000_000)["items"]
    shown = {item["conversation_id"] for item in items if "owes_reply" in item["reasons"]}
    owing = {guid for guid, ending in chats.items() if ending["owes"]}
    right = len(shown & owing)
    print(f"precision {right}/{len(shown)}, recall {right}/{len(owing)}", *(chats[g] for g in shown ^ owing), sep="\n")
    assert right / len(shown) > 0.9
    assert right / len(owing) > 0.9


def shown(api, **arguments):
    [item] = api.tool("catch_up", format="json", **arguments)["items"]
    return [message["text"] for message in item["messages"]]


def test_the_question_is_shown_though_chatter_follows(world, api):
    for text in ("can you drive?", "lol", "haha", "ok thanks!"):
        world.store.add(world.ann, text, ANN)
    world.store.add(world.bob, "ok thanks!", BOB)
    assert shown(api) == ["can you drive?", "ok thanks!"]


def test_a_busy_group_shows_what_matters_and_cuts_the_least_first(world):
    add_cards(world.home, [OWNER], "Own")
    matters = {
        2: "sammy can you drive",
        7: "starts 7:30",
        11: "12 Elm Street",
        15: "it's $25",
        19: "I did it",
        22: "noon",
    }
    for number in range(41):
        row = world.store.add(
            world.group, matters.get(number, "haha so true"), CAT, is_read=0, date=ago(minutes=50 - number)
        )
        if number == 19:
            world.store.tapback(row, 2000, ANN)
    api = world.serve()
    assert shown(api) == [*matters.values()]
    assert "41 unread; 35 more not shown" in api.text("catch_up")
    few = shown(api, max_chars=2500)
    assert few[0] == matters[2]
    assert len(few) < len(matters)


def test_birthdays_are_on_every_surface_within_the_grant(world):
    def card(name, address, days):
        return Card(name, "Day", (address,), birthday=(date.today() + timedelta(days)).replace(year=1992))

    add_cards(
        world.home, [card("Cat", CAT, 2), card("Dee", "dee@example.com", 0), card("Eve", "eve@example.com", 3)], "B"
    )
    world.store.chat(CAT)
    assert '"Dee Day" today' in world.cli("catch-up").stdout
    api = world.serve()
    for found in (api.ok("/v1/catch-up"), api.tool("catch_up", format="json"), world.json("catch-up")):
        assert [(one["name"], one["in_days"]) for one in found["birthdays"]] == [("Dee Day", 0), ("Cat Day", 2)]
    assert '"Cat Day" in 2 days' in api.text("catch_up")
    for chat, names in ((CAT, ["Cat Day"]), ("Book Club", [])):
        limited = world.client(api, "--chat", chat, name=f"only-{len(names)}")
        assert [one["name"] for one in limited.ok("/v1/catch-up")["birthdays"]] == names


@pytest.mark.parametrize(("today", "kept"), [("2027-02-27", "2027-02-28"), ("2028-02-27", "2028-02-29")])
def test_a_leap_day_birthday_comes_every_year(world, monkeypatch, today, kept):
    monkeypatch.setattr(catchup, "date", type("Day", (), {"today": lambda: date.fromisoformat(today)}))
    add_cards(world.home, [Card("Lea", "Leap", (CAT,), birthday=date(1992, 2, 29))], "B")
    assert [one["date"] for one in world.serve().ok("/v1/catch-up")["birthdays"]] == [kept]


def test_a_verdict_changes_with_the_words_that_it_rests_on(world, api):
    """Verdicts are kept across commits, and none of these changes adds a row to the turn."""
    store = world.store

    def owing():
        items = api.ok("/v1/catch-up")["items"]
        return {item["conversation_id"] for item in items if "owes_reply" in item["reasons"]}

    edited = store.add(world.ann, "ok thanks ok!!", ANN, date=ago(hours=3))
    mine = store.add(world.bob, "are you there?", date=ago(hours=3))
    store.add(world.bob, "the roof fell in last night", BOB, date=ago(hours=2))
    cat = store.chat(CAT)
    store.add(cat, None, CAT, files={"Audio Message.caf": None}, is_audio_message=1, date=ago(hours=2))
    store.add(world.group, "the roof fell in", BOB, thread_originator_guid="LATE", date=ago(hours=2))
    assert owing() == {world.guid(cat)}
    store.edit(edited, "can you drive?")
    store.edit(mine, "ok, thanks lol")
    spoken = blobs.binary_plist({"audio-transcription": "ok thanks"})
    store.db.execute("UPDATE attachment SET user_info = ?", (spoken,))
    store.update(store.add(world.group, "how is the house", date=ago(days=30)), guid="LATE")
    assert owing() == {world.guid(chat) for chat in (world.ann, world.bob, world.group)}
    store.unsend(edited)
    assert owing() == {world.guid(chat) for chat in (world.bob, world.group)}


@pytest.mark.parametrize("late", ["start", "reply"])
def test_a_question_in_a_thread_awaits_a_reply_once_the_owners_part_has_synced(world, api, late):
    store = world.store
    start = store.add(world.group, "Dinner", None if late == "start" else CAT, date=ago(days=40), link=late != "start")
    store.add(world.group, "Lovely weather", date=ago(days=1))
    store.add(world.group, "What time should we come?", BOB, reply_to=start, date=ago(hours=2))
    assert api.ok("/v1/catch-up")["items"] == []
    store.link(start) if late == "start" else store.add(world.group, "I can host", reply_to=start, date=ago(days=2))
    assert [item["reasons"] for item in api.ok("/v1/catch-up")["items"]] == [["owes_reply"]]
