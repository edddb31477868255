"""Blobs that Apple's software wrote give their expected values."""

import base64
import io
import json
import plistlib
import sqlite3

import pytest
import typedstream
from PIL import Image

from imessage_hub.apple.balloons import POLLS, URL_BALLOON
from imessage_hub.apple.body import raw_text, read_body
from imessage_hub.apple.edits import read_summary
from imessage_hub.apple.plist import Dictionary, Plist
from imessage_hub.core import clock
from imessage_hub.simulator import blobs
from imessage_hub.simulator.store import APP_BALLOON
from tests.world import ANN, APPLE_RELEASES, apple_schema, shared

KINDS = {"attributed_body", "damaged_body", "summary_info", "link", "app", "poll", "poll_vote", "opaque_payload"}
KINDS |= {"caf", "heic", "attribution_info", "sticker_user_info", "chat_properties"}


def samples(*kinds):
    entries = json.loads(shared("apple/samples/expected.json").read_text())
    assert {entry["kind"] for entry in entries.values()} == KINDS
    found = [
        (shared(f"apple/samples/{name}").read_bytes(), entry)
        for name, entry in entries.items()
        if entry["kind"] in kinds
    ]
    assert found
    return found


def test_bodies():
    for blob, entry in samples("attributed_body") * 2:  # the second reading may take the remembered shortcut
        body, expected = read_body(blob), entry["expected"]

        def marks(spans, key, split=False):
            return [
                {"start": s.start, "length": s.length, "text": s.text, key: s.value.split() if split else s.value}
                for s in spans
            ]

        parts = [
            {
                "index": p.index,
                "kind": p.kind,
                **({"text": p.text} if p.kind == "text" else {"attachment_guid": p.attachment_guid}),
            }
            for p in body.parts
        ]
        found = {
            "text": body.text,
            "parts": parts,
            "mentions": marks(body.mentions, "handle"),
            "links": marks(body.links, "url"),
        }
        assert found | {"styles": marks(body.styles, "styles", split=True), "transcript": body.transcript} == expected
        assert (
            raw_text(blob).decode() == expected["text"] == typedstream.unarchive_from_data(blob).contents[0].value.value
        )
        assert not body.damaged


def test_a_damaged_body_is_flagged_and_salvaged():
    [(blob, entry)] = samples("damaged_body")
    body = read_body(blob)
    assert body.damaged
    assert body.text.startswith(entry["expected"]["text_starts_with"])


def test_summaries():
    for blob, entry in samples("summary_info"):
        summary, expected = read_summary(blob), entry["expected"]
        assert summary.unsent_parts == expected["unsent_parts"]
        assert sorted(summary.revisions) == expected["edited_parts"]
        assert summary.translation == expected.get("translation", {}).get("text")
        for part in expected["parts"]:
            versions = [
                (revision.text, clock.utc_iso(revision.date)) for revision in summary.revisions.get(part["index"], ())
            ]
            assert versions == [(revision["text"], revision["utc"]) for revision in part["revisions"]]


def test_rows_with_parts_unsent(world, api):
    for blob, entry in samples("attributed_body"):
        if "date_edited" in entry.get("row", {}):
            summary = shared(f"apple/samples/{entry['pair']}").read_bytes()
            row = world.store.add(world.ann, None, attributedBody=blob, message_summary_info=summary, **entry["row"])
            message = api.ok(f"/v1/messages/{row.guid}")
            assert message["parts"] == [
                {"index": p["index"], "type": "text", "text": p["text"]} for p in entry["expected"]["parts"]
            ]
            assert "unsent_at" not in message
            assert ("edited_at" in message) == ("edited" in entry["pair"])


def test_links(world, api):
    for blob, entry in samples("link"):
        expected = entry["expected"]
        detail = expected["specialization"] or {}
        world.store.add(world.ann, expected["original_url"], ANN, balloon_bundle_id=URL_BALLOON, payload_data=blob)
        [message] = api.tool("get_recent_messages", chat=ANN, limit=1)
        assert message["link_preview"] == {
            "url": expected["url"] or expected["original_url"],
            "title": expected["title"] or detail.get("name") or expected.get("collaboration_title"),
            "subtitle": expected["summary"] or detail.get("subtitle") or detail.get("album"),
            "artist": detail.get("artist"),
            "site_name": expected["site_name"],
        }


def test_apps_and_drawings(world, api):
    for blob, entry in samples("app"):
        world.store.add(world.ann, None, ANN, balloon_bundle_id=APP_BALLOON + "some.app", payload_data=blob)
        expected = dict(entry["expected"])
        expected["summary"] = expected.pop("fallback_text")
        assert api.tool("get_recent_messages", chat=ANN, limit=1)[0]["app"] == expected
    for blob, _ in samples("opaque_payload"):
        world.store.add(
            world.ann, None, ANN, balloon_bundle_id="com.apple.DigitalTouchBalloonProvider", payload_data=blob
        )
        assert api.texts("get_recent_messages", chat=ANN, limit=1) == ['[app "Digital Touch"]']


def test_a_poll_counts_each_voters_latest_selection(world, api):
    [(blob, entry)] = samples("poll")
    poll = world.store.add(
        world.group, None, ANN, balloon_bundle_id=APP_BALLOON + POLLS, payload_data=blob, associated_message_type=3
    )
    for vote, voted in samples("poll_vote"):
        pointer = {"associated_message_type": 4000, "associated_message_guid": poll.guid}
        world.store.add(world.group, " ", ANN, balloon_bundle_id=APP_BALLOON + POLLS, payload_data=vote, **pointer)
        chosen = [choice["option_id"] for choice in voted["expected"]["votes"]]
        items = api.tool("get_recent_messages", chat="Book Club")
        assert items[-1]["vote"]["option_ids"] == chosen
        options = [
            {"id": o["id"], "text": o["text"], "voters": ["Ann Archer"] * (o["id"] in chosen)}
            for o in entry["expected"]["options"]
        ]
        assert items[0]["poll"] == {"title": "", "options": options}


def test_media(world, api):
    [(sound, entry)] = samples("caf")
    row = world.store.add(world.ann, None, ANN, files={"Audio Message.caf": sound})
    [message] = api.tool("get_recent_messages", chat=ANN)
    assert message["text"] == "[voice note, 3s]"
    payload = api.tool("get_attachment_payload", path=message["attachments"][0]["filename"])
    assert (payload["duration_seconds"], payload["mime_type"]) == (entry["expected"]["duration_seconds"], "audio/mp4")
    assert base64.b64decode(payload["base64"])[4:11] == b"ftypM4A"
    for picture, entry in samples("heic"):
        row = world.store.add(world.ann, None, ANN, files={"sticker.heic": picture})
        image = Image.open(io.BytesIO(api.get(f"/v1/media/at_0_{row.guid}/preview").content))
        assert (image.format, image.size) == ("JPEG", (entry["expected"]["width"], entry["expected"]["height"]))


def test_plain_property_lists():
    for blob, entry in samples("attribution_info", "sticker_user_info"):
        root = Plist(blob).root()
        assert {key: root.get(key) for key in entry["expected"]} == entry["expected"]
    for blob, entry in samples("chat_properties"):
        root = Plist(blob).root()
        assert set(root.keys) == set(plistlib.loads(blob))
        assert entry["expected"] == {
            "read_receipts": root.get("EnableReadReceiptForChat"),
            "force_sms": bool(root.get("shouldForceToSMS")),
            "last_seen_message_guid": root.get("lastSeenMessageGuid"),
            "has_background": isinstance(root.get("backgroundProperties"), Dictionary),
        }


@pytest.mark.parametrize("release", APPLE_RELEASES[5:])
def test_the_simulator_invents_no_column(world, release):
    query = "SELECT t.name, c.name, c.type FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    apple = sqlite3.connect(":memory:")
    apple.executescript(apple_schema(f"chat-macos-{release}"))
    assert set(world.store.db.execute(query)) <= set(apple.execute(query))


def test_the_simulators_bodies_are_real_typedstreams():
    runs = [("é😀", {blobs.PART: 0, blobs.CODE: {"code": "1"}}), ("x" * 40_000, {blobs.PART: 1})]
    assert typedstream.unarchive_from_data(blobs.attributed_body(runs)).contents[0].value.value == "é😀" + "x" * 40_000
