"""The Reading table of docs/limits.md, at each limit and just past it."""

import plistlib
from datetime import date

import pytest

from imessage_hub.history.search import relevance
from imessage_hub.simulator import blobs
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from tests.world import ANN, BOB, ToolError, ago


def fill(world, count, text="x", **columns):
    with world.store.together():
        return [world.store.add(world.ann, text, ANN, **columns) for _ in range(count)]


def words(count):
    return [f"z{chr(97 + number // 26)}{chr(97 + number % 26)}q" for number in range(count)]


def test_a_tool_gives_a_full_page_and_says_how_to_go_on(world, api):
    fill(world, 201)
    for tool, arguments, compact in (
        ("read_messages", {"chat": ANN}, 200),
        ("search_messages", {"query": "x"}, 100),
        ("get_recent_messages", {"chat": ANN}, 50),
    ):
        page, note = api.blocks(tool, limit=compact + 1, format="compact", **arguments)
        assert (page.count('"x"'), "Repeat the call" in note) == (compact, True)
        assert len(api.tool(tool, limit=51, format="json", **arguments)) == 50
    assert len(api.ok(world.chat_path(world.ann), limit=200)["items"]) == 200
    assert "200" in api.get(world.chat_path(world.ann), params={"limit": 201}).text


def test_a_context_has_50_neighbours_each_way_and_200_replies(world, api):
    root = fill(world, 52)[-1]
    fill(world, 201, "y", reply_to=root)
    route = f"/v1/messages/{root.guid}/context"
    found = api.ok(route, before=50, after=50)
    assert (len(found["before"]), len(found["after"])) == (50, 50)
    for side in ("before", "after"):
        assert "from 0 to 50" in api.get(route, params={side: 51}).text
    shown, note = api.blocks("get_message_context", message_id=root.id, before=51, after=0, limit=201)
    assert "at most 50 each way" in api.text("get_message_context", message_id=1, before=55)
    assert shown.count('"y"') == 200
    assert "skip=200" in note


def test_days_reach_back_a_year_and_say_so(world, api):
    world.store.add(world.ann, "outside", ANN, date=ago(days=365, hours=2))
    world.store.add(world.ann, "inside", ANN, date=ago(days=364, hours=22))
    assert api.texts("read_messages", chat=ANN, days=366) == ["inside"]
    assert "365 days at most" in api.blocks("read_messages", chat=ANN, days=366)[1]
    assert api.texts("read_messages", chat=ANN, **{"from": "366d"}) == ["outside", "inside"]


@pytest.mark.parametrize(
    ("tool", "arguments", "most", "more", "cause"),
    [
        ("search_messages", {}, "a" * 20_000, "a", "20,000 characters"),
        ("search_messages", {"mode": "words"}, " ".join(words(32)), " more", "32 words"),
        ("find", {}, "walrus".ljust(2000, "?"), "?", "2,000 characters"),
    ],
    ids=["query", "words", "question"],
)
def test_the_length_of_a_query(world, api, tool, arguments, most, more, cause):
    row = world.store.add(world.ann, most, ANN)
    assert f"#{row.id}" in api.text(tool, query=most, format="compact", **arguments)
    with pytest.raises(ToolError, match=cause):
        api.text(tool, query=most + more, **arguments)


def test_find_weighs_32_words_by_their_first_24_bytes(world, api):
    stem = "pneumonoultramicroscopic"
    world.store.add(world.ann, "walrus", ANN)
    world.store.add(world.bob, f"{stem}silicovolcanoconiosis", BOB)

    def hits(*question):
        return len(api.ok("/v1/find", q=" ".join(question))["items"])

    assert (hits(*words(31), "walrus"), hits(*words(32), "walrus")) == (1, 0)
    assert "first 32 words" in api.text("find", query=" ".join(words(33)))
    assert "first 32 words" not in api.text("find", query=" ".join(words(32)))
    assert hits(stem + "z" * 20) == 1


def test_find_gives_200_hits_or_50_over_mcp(world, api):
    with world.store.together():
        for number in range(201):
            world.store.add(world.store.chat(f"p{number}@example.com"), f"walrus {number}", f"p{number}@example.com")
    assert len(api.ok("/v1/find", q="walrus", limit=200)["items"]) == 200
    assert "200" in api.get("/v1/find", params={"q": "walrus", "limit": 201}).text
    assert "1 to 200" in world.cli("find", "walrus", "--limit", 201, status=1).stderr
    assert api.text("find", query="walrus", limit=51).count('"walrus ') == 50


def test_relevance_says_when_it_ranked_only_the_newest(world, api, monkeypatch):
    monkeypatch.setattr(relevance, "RANKED", 5)
    world.store.add(world.ann, "walrus", ANN)
    fill(world, 4, "a walrus among many other words")
    asked = {"query": "walrus", "order": "relevance"}
    assert api.texts("search_messages", **asked)[0] == "walrus"
    assert len(api.blocks("search_messages", **asked)) == 1
    fill(world, 1, "a walrus among many other words")
    assert "walrus" not in api.texts("search_messages", **asked)
    assert "matches were ranked" in api.blocks("search_messages", **asked)[1]


def test_catch_up_counts_the_messages_characters_and_birthdays_that_it_cuts(world):
    born = date.today().replace(year=1992)
    add_cards(world.home, [Card(name, "Day", (f"{name}@example.com",), birthday=born) for name in words(21)], "B")
    fill(world, 11, "Can we meet at 7pm on Friday at the station?", is_read=0)
    for length in (400, 401):
        world.store.add(world.bob, "b" * length, BOB, is_read=0)
    found = world.serve().ok("/v1/catch-up")
    bob, ann = found["items"]
    assert (len(ann["messages"]), ann["more_messages"]) == (10, 1)
    assert [one["text"] for one in bob["messages"]] == ["b" * 400, "b" * 400 + "… (+1 characters)"]
    assert (len(found["birthdays"]), found["left_out"]["birthdays"]) == (20, 1)


def test_catch_up_finds_a_missed_call_behind_any_number_of_others(world):
    answered = [CallRecord(BOB, ago(minutes=number + 1), seconds=5) for number in range(600)]
    add_calls(world.home, [CallRecord(ANN, ago(days=1)), *answered])
    assert "Ann Archer" in world.serve().text("catch_up")


def test_a_ninth_preview_row_is_a_message_of_its_own(world, api):
    urls = [f"https://example.com/{number}" for number in range(9)]
    world.store.add(world.ann, " ".join(urls), ANN)
    for url in urls:
        world.store.preview(world.ann, url, "A page", ANN)
    assert api.texts("read_messages", chat=ANN) == [" ".join(urls), urls[8]]


def dictionary(keys):
    return blobs.binary_plist({str(key): 0 for key in range(keys)})


def xml(size):
    return plistlib.dumps({"a": "b"}).replace(
        b"<string>b", b"<string>" + b"b" * (size - len(plistlib.dumps({"a": ""})))
    )


@pytest.mark.parametrize(("make", "most"), [(dictionary, 1000), (xml, 64 << 10)])
def test_a_blob_past_a_limit_is_flagged_and_its_text_is_kept(world, api, make, most):
    for size in (most, most + 2):  # The XML's last byte is a line break, which no parser misses.
        world.store.add(world.ann, "words", ANN, message_summary_info=make(size), date_edited=ago(seconds=1))
    within, past = api.tool("read_messages", chat=ANN)
    assert (within.get("is_damaged"), past["text"]) == (None, "words")
    assert past["is_damaged"]


def nested(levels):
    return {"inner": nested(levels - 1)} if levels else 0


@pytest.mark.parametrize(
    ("make", "within", "past"),
    [
        (lambda levels: [("words", {blobs.PART: 0, "deep": nested(levels)})], 28, 33),
        (lambda runs: [("w", {blobs.PART: 0})] * runs, 66_000, 66_667),
    ],
    ids=["levels", "values"],
)
def test_a_body_past_a_limit_is_flagged_and_its_text_is_kept(world, api, make, within, past):
    """The body's own frame takes a few of the levels and values, and a run counts as three values."""
    for size in (within, past):
        world.store.add(world.ann, make(size), ANN)
    found = api.ok(world.chat_path(world.ann))["items"]
    assert [(bool(one.get("is_damaged")), one["text"][0]) for one in found] == [(True, "w"), (False, "w")]


def test_a_message_shows_50_versions_and_256_parts_without_content(world, api):
    edited = world.store.add(world.ann, "version 1", ANN)
    for number in range(2, 51):
        world.store.edit(edited, f"version {number}")
    assert all(f'"version {number}"' in api.text("get_edit_history", message_id=edited.id) for number in range(1, 51))
    for count in (256, 257):
        row = world.store.add(world.ann, "words", ANN, part_count=count)
        assert len(api.ok(f"/v1/messages/{row.guid}")["parts"]) == 256


def test_an_unclear_name_lists_8_meanings_and_counts_the_rest(world):
    add_cards(world.home, [Card("Sam", name, (f"{name}@example.com",)) for name in words(9)], "B")
    for name in words(9):
        world.store.add(world.store.chat(f"{name}@example.com"), "hi", f"{name}@example.com")
    with pytest.raises(ToolError, match=r"could be: ([^;]+; ){8}and 1 more"):
        world.serve().text("read_messages", chat="Sam")


def test_statistics_list_10_people_and_5_groups_and_cut_texts(world, api):
    world.store.add(world.ann, "a" * 120, ANN, date=ago(days=1))
    for name in words(10):
        address = f"{name}@example.com"
        world.store.add(world.store.chat(address), "hi")
        world.store.add(world.store.chat(address, BOB, name=name), "hi")
    world.store.add(world.ann, "b" * 121)
    found = api.ok("/v1/stats")
    assert (len(found["top_people"]), len(found["top_groups"])) == (10, 5)
    assert found["first_message"]["text"] == "a" * 120
    assert found["last_message"]["text"] == "b" * 120 + "… (+1 characters)"
