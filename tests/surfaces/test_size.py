"""No tool's result is more than a client will take, and whatever was cut can be had."""

import json
import random
import re

import pytest

from imessage_hub.simulator import media
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from tests.world import ANN, BOB, ago

# 25,000 tokens are about this much JSON or English, and never fewer bytes than this of any script.
MOST_PLAIN, MOST_FOREIGN = 62_000, 33_000


def followed(api, tool, **arguments):
    """Every page, by doing what each one's note says."""
    pages = []
    while len(pages) < 200:
        text, *note = api.blocks(tool, **arguments)
        assert len((text + "".join(note)).encode()) < (MOST_PLAIN if text.isascii() else MOST_FOREIGN + 30_000)
        pages.append(text)
        said = text if arguments.get("format") == "compact" else "".join(note)
        if not (again := re.search(r"Repeat the call with (.*?)\.(?: |$)", said)):
            return pages
        arguments |= dict(pair.split("=") for pair in again[1].split(" and "))
    raise AssertionError("the pages never end")


def ids_in(pages, format):
    if format == "compact":
        return sorted(int(number) for page in pages for number in re.findall(r"^#(\d+)", page, re.M))
    return sorted(item["msg_id"] for page in pages for item in json.loads(page))


@pytest.mark.parametrize("format", ["json", "compact"])
def test_long_messages_are_paged_without_a_miss(world, api, format):
    with world.store.together():
        ids = [
            world.store.add(world.ann, "some words " * (n % 7 * 40 + 1), ANN, date=ago(hours=130 - n)).id
            for n in range(120)
        ]
    for tool, arguments in [
        ("read_messages", {"chat": ANN}),
        ("read_messages", {"chat": ANN, "since_msg_id": 0}),
        ("search_messages", {"query": "words", "limit": 100}),
        ("search_messages", {"query": "words", "limit": 100, "order": "relevance"}),
        ("search_messages", {"query": "words", "limit": 100, "since_msg_id": 0}),
    ]:
        pages = followed(api, tool, format=format, **arguments)
        assert (ids_in(pages, format), len(pages) > 2) == (ids, True), arguments
    forward = followed(api, "get_recent_messages", chat=ANN, later_than_msg_id=ids[0], limit=50, format=format)
    assert ids_in(forward, format) == ids[1:]


def test_a_burst_reaches_a_waiting_caller_whole(world, api):
    start = world.store.add(world.ann, "start")
    with world.store.together():
        ids = [world.store.add(world.ann, "some words " * 200, ANN).id for _ in range(60)]
    assert (
        ids_in(followed(api, "wait_for_messages", since_msg_id=start.id, timeout=0, format="compact"), "compact") == ids
    )


@pytest.mark.parametrize("alphabet", ["abcdefgh ijklmnop", "東京大阪😀"])
def test_a_huge_message_is_cut_around_the_match_and_can_be_read_whole(world, api, alphabet):
    letters = random.Random(1).choices(alphabet, k=300_000)
    text = f"<{''.join(letters[:200_000])} Needle {''.join(letters[200_000:])}>"
    row = world.store.add(world.ann, text, ANN, is_read=0)
    for tool, arguments in {
        "search_messages": {"query": "needle"},
        "get_recent_messages": {"chat": ANN},
        "get_message_context": {"message_id": row.id},
        "get_edit_history": {"message_id": row.id},
    }.items():
        for format in ("json", "compact"):
            shown, note = api.blocks(tool, format=format, **arguments)
            assert (len(shown.encode()) < MOST_FOREIGN, f"cut in #{row.id}" in note, "characters)" in shown) == (
                True,
            ) * 3
            assert ("Needle" in shown) == ("query" in arguments)
    for tool in ("list_chats", "catch_up"):
        assert len(api.text(tool, format="compact")) < 2000
    assert len(json.dumps(api.rpc("resources/read", uri="resource://messages/recent"))) < 10_000
    pages = followed(api, "get_edit_history", message_id=row.id, text_from=0)
    assert "".join(json.loads(page)["text"] for page in pages) == text == api.ok(f"/v1/messages/{row.id}")["text"]
    assert max(len(page.encode()) for page in pages) < (MOST_PLAIN if text.isascii() else MOST_FOREIGN)


def test_every_list_says_that_it_goes_on(world, api):
    addresses = [f"person{number}@example.com" for number in range(260)]
    add_cards(world.home, [Card("Person", str(number), (address,)) for number, address in enumerate(addresses)])
    add_calls(world.home, [CallRecord(BOB, ago(minutes=number + 1)) for number in range(130)])
    with world.store.together():
        for address in addresses[:130]:
            world.store.add(world.store.chat(address), "hi", address, is_read=0)

    def count(tool, **arguments):
        pages = followed(api, tool, **arguments)
        assert len(pages) > 1
        return len({json.dumps(item) for page in pages for item in json.loads(page)})

    assert count("list_chats", limit=999) == 133
    assert count("search_contacts") == 262
    assert count("get_call_history", limit=999) == count("search_group_chats", participants=["person"]) == 130
    assert sum(page.count(", 1 unread") for page in followed(api, "catch_up", format="compact")) == 130


def test_a_long_thread_is_paged(world, api):
    root = world.store.add(world.ann, "root", ANN)
    with world.store.together():
        ids = {world.store.add(world.ann, "reply", ANN, reply_to=root).id for _ in range(150)}
    pages = followed(api, "get_message_context", message_id=root.id, format="json")
    assert {row["msg_id"] for page in pages for row in json.loads(page)["thread"]} == ids | {root.id}


def test_many_tapbacks_on_old_messages_are_paged(world, api):
    old = world.store.add(world.ann, "old", date=ago(days=30))
    with world.store.together():
        ids = [world.store.tapback(old, 2000 + 1000 * (number % 2), ANN).id for number in range(40)]
    assert ids_in(followed(api, "read_messages", chat=ANN, limit=2), "json") == ids


def test_a_file_is_never_cut(world, api):
    data, text = random.Random(1).randbytes(200_000), "東京大阪" * 4000
    row = world.store.add(
        world.ann, None, ANN, files={"a.bin": data, "b.txt": text.encode(), "c.png": media.photo("PNG", (900, 900))}
    )
    assistant = world.client(api, "--format", "compact")
    *texts, block = assistant.result("get_attachment_payload", message_id=row.id, original=True)["content"]
    assert (len(json.dumps(texts)) < 2000, len(block["resource"]["blob"])) == (True, 266_668)
    assert len(api.tool("get_attachment_payload", message_id=row.id, original=True)["base64"]) == 266_668
    pages = followed(assistant, "get_attachment_payload", message_id=row.id, index=2)
    assert "".join(json.loads(page)["text"] for page in pages) == text


def test_a_context_that_was_narrowed_says_so(world, api):
    with world.store.together():
        rows = [world.store.add(world.ann, "some words " * 170, ANN) for _ in range(101)]
    assert "Fewer neighbours" in api.text("get_message_context", message_id=rows[50].id, before=50, after=50)
