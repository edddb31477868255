"""Search finds whatever can be read, whether the index is warm, cold or behind."""

import random
import unicodedata

import pytest

from imessage_hub.history.search import index
from imessage_hub.simulator import blobs, media
from tests.world import ANN, BOB, CAT, ToolError, ago, eventually, generate_archive


def warm(world, api):
    api.tool("search_messages", q="anything")
    eventually(lambda: world.hub.search.is_warm)


def ids(api, **arguments):
    return [item["msg_id"] for item in api.tool("search_messages", **arguments)]


def test_everything_readable_is_findable(apple):
    store, api = apple.store, apple.serve()
    spoken = store.add(apple.ann, None, ANN, files={"Audio Message.caf": None})
    store.db.execute(
        "UPDATE attachment SET user_info = ?", (blobs.binary_plist({"audio-transcription": "gate seven"}),)
    )
    rows = {
        "gate seven": spoken,
        "KETTLE": store.add(apple.ann, "blue kettle", ANN, date=ago(days=28)),
        "ten past": store.add(
            apple.ann, None, ANN, files={"Audio Message.caf": media.voice_note(1)}, transcript="Ten past six"
        ),
        "salt road": store.preview(apple.bob, "https://example.com/b", "The Salt Road", BOB),
        "invoice": store.add(apple.bob, None, BOB, files={"Invoice-7.pdf": None}),
        "thursday": store.poll(apple.group, "When?", ["Thursday"], CAT),
        "urgent": store.add(apple.bob, "read this", BOB, subject="Urgent"),
    }
    with store.together():
        for _ in range(501):
            store.tapback(store.add(apple.ann, "filler"), 2000, text="Loved “blue kettle”")
    for is_warm in (False, True):
        if is_warm:
            warm(apple, api)
        assert {query: ids(api, query=query) for query in rows} == {query: [row.id] for query, row in rows.items()}


@pytest.mark.parametrize(
    ("text", "found", "not_found"),
    [
        ("Café ZÜRICH", ["cafe zurich", "CAFE\u0301", "é"], ["cafes"]),
        ("Straße Øl Łódź İstanbul", ["STRASSE", "ol lodz", "istanbul"], []),
        ("東京で会いましょう が", ["東", "が"], ["か"]),
        ("ПРИВЕТ ΟΔΌΣ 한글", ["привет", "οδος", "한"], ["하"]),
        ("it’s 100% a_b -v", ["it's", "0%", "a_b", "-v", "%"], ["1%0", "a_c", "___"]),
        ("❤️ 👍🏽 𝖍𝖊𝖑𝖑𝖔 a\u00a0b", ["❤", "👍", "hello", "a b"], ["👎"]),
    ],
)
def test_case_accents_and_scripts(world, api, text, found, not_found):
    row = world.store.add(world.ann, text, ANN)
    assert {query: ids(api, query=query) for query in found + not_found} == {
        **{query: [row.id] for query in found},
        **{query: [] for query in not_found},
    }


def test_narrowing(world, api):
    store = world.store
    photo = store.add(world.ann, "red door", ANN, files={"a.jpg": None}, date=ago(days=40))
    link = store.add(world.group, "the door is red https://example.com", BOB, date=ago(days=3))
    exact = store.add(world.group, "Door", date=ago(days=2))
    voice = store.add(
        world.group, None, ANN, files={"Audio Message.caf": None}, transcript="doorbell", date=ago(days=1)
    )
    warm(world, api)
    assert ids(api, query="door", chat="Book Club") == [voice.id, exact.id, link.id]
    assert ids(api, query="door", sender="Ann") == ids(api, has="attachment") == [voice.id, photo.id]
    assert ids(api, sender="me") == ids(api, query="DOOR", mode="exact") == [exact.id]
    assert ids(api, query="red door") == ids(api, has="image") == ids(api, to="30d") == [photo.id]
    assert ids(api, query="red door", mode="words") == [link.id, photo.id]
    assert ids(api, has="link") + ids(api, has="audio") == [link.id, voice.id]
    assert ids(api, query="door", order="relevance")[::3] == [exact.id, voice.id]
    assert [
        item["id"] for item in api.ok("/v1/messages", q="red door", search_mode="words", sender="Bob Baker")["items"]
    ] == [link.guid]
    with pytest.raises(ToolError, match="Give words"):
        ids(api)


def test_paging_skips_no_hit_in_either_direction(world, api):
    rows = [world.store.add(world.ann, "hit", ANN).id for _ in range(7)]
    _, note = api.blocks("search_messages", query="hit", limit=3)
    assert f"before_msg_id={rows[4]}" in note
    assert ids(api, query="hit", limit=3, before_msg_id=rows[4]) == rows[3:0:-1]
    seen, page = [], {"has_more": True, "next_since_msg_id": 0}
    while page["has_more"]:
        page = api.tool("search_messages", query="hit", limit=3, since_msg_id=page["next_since_msg_id"], with_meta=True)
        seen += [item["msg_id"] for item in page["messages"]][::-1]
    assert seen == rows


def test_the_index_follows_a_changing_archive(world, api, monkeypatch):
    """Against a plain dictionary, with blocks so small that every path is taken."""
    monkeypatch.setattr(index, "BLOCK", 32)
    monkeypatch.setattr(index, "_PATCH_ROWS", 12)
    rng, store = random.Random(1), world.store
    truth, unlinked, recent = {}, {}, []

    def add(date, **options):
        text, chat = " ".join(rng.choices("abcdefg", k=3)), rng.choice((world.ann, world.bob, world.group))
        return store.add(chat, text, ANN, date=date, **options), (date, chat, text)

    truth.update(add(ago(days=rng.uniform(1, 99))) for _ in range(100))
    warm(world, api)
    for _ in range(120):
        step = rng.randrange(6)
        if step == 0:
            truth.update(add(ago(days=rng.uniform(1, 99))) for _ in range(rng.choice((1, 30))))
        elif step == 1:
            unlinked.update([add(ago(seconds=20), link=False)])
        elif step == 2 and unlinked:
            row, truth[row] = unlinked.popitem()
            store.link(row)
        elif step == 3 and (row := rng.choice(recent or [None])) in truth:
            truth[row] = (*truth[row][:2], " ".join(rng.choices("abcdefg", k=3)))
            store.edit(row, truth[row][2])
        elif step == 4:
            store.delete(row := rng.choice(list(truth)))
            del truth[row]
        else:
            row, truth[row] = add(ago(seconds=1))
            recent.append(row)
        query, chat = " ".join(rng.choices("abcdefg", k=2)), rng.choice((None, world.ann))
        expected = sorted(
            ((date, row.id) for row, (date, where, text) in truth.items() if query in text and chat in (None, where)),
            reverse=True,
        )
        assert ids(api, query=query, chat=chat, limit=100) == [row for _, row in expected]
        ranked = api.tool("search_messages", query=query, chat=chat, order="relevance", count=True, with_meta=True)
        assert ranked["total"] == len(expected)
        assert {item["msg_id"] for item in ranked["messages"]} <= {row for _, row in expected}
        assert len(ranked["messages"]) == min(30, len(expected))


def test_a_sweep_catches_an_old_message_that_was_recovered(world, api, monkeypatch):
    monkeypatch.setattr(index, "_PATCH_ROWS", 0)
    monkeypatch.setattr(index, "BLOCK", 2)
    monkeypatch.setattr(index, "_SWEEP_PAUSE_FACTOR", 1)
    row = world.store.add(world.ann, "recovered", ANN, date=ago(days=20))
    world.store.delete(row)
    for _ in range(5):
        world.store.add(world.ann, "later", ANN)
    warm(world, api)
    assert ids(api, query="recovered") == []
    world.store.link(row)
    eventually(lambda: ids(api, query="recovered") == [row.id])


def test_search_agrees_with_a_generated_archives_truth(copied):
    home = copied.home / "generated"
    truth = [
        (row, "".join(c for c in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(c)))
        for row, text in generate_archive(home, 20_000, seed=7)
    ]
    api = copied.serve(HOME=str(home))
    for query in ("ecole", "the", "z", "生日", "100%", "coffee flight", "no such words") * 2:
        assert ids(api, query=query, limit=50) == [row for row, text in truth if query in text][:50]
        eventually(lambda: copied.hub.search.is_warm)
    assert [item["msg_id"] for item in copied.json("search", "zurich", "--limit", 5000, HOME=str(home))] == [
        row for row, text in truth if "zurich" in text
    ]
