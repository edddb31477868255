"""A stranger can send a blob: whatever it holds, reading it ends, in bounded memory, with a value or a clear error."""

import json
import plistlib
import struct
import tracemalloc
from contextlib import suppress

import pytest
import typedstream
from hypothesis import example, given
from hypothesis import strategies as st

from imessage_hub.apple import caf
from imessage_hub.apple.balloons import POLLS, URL_BALLOON, read_balloon
from imessage_hub.apple.body import raw_text, read_body
from imessage_hub.apple.edits import read_summary
from imessage_hub.apple.plist import Array, Dictionary, Plist
from imessage_hub.apple.typedstream import HEADER, DamagedBlob
from imessage_hub.core import clock
from imessage_hub.core.addresses import canonical
from imessage_hub.core.dates import parse_moment
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.text import quoted
from imessage_hub.feed.rules import parse_rules
from imessage_hub.simulator import blobs, media
from tests.fuzz.strategies import JSON, mutated
from tests.world import SHARED

BODY = blobs.attributed_body(
    [
        ("é😀 x", {blobs.PART: 0, blobs.MENTION: "a"}),
        ("\ufffc", {blobs.PART: 1, blobs.TRANSFER: "g", blobs.CODE: {"code": "1"}}),
    ]
)
SUMMARY = blobs.binary_plist(
    {
        "ec": {"0": [{"t": BODY, "d": 1.5}] * 2},
        "rp": [1],
        "tmp": blobs.keyed_archive({"0": {"a": {"translatedText": "x"}}}),
    }
)
SEEDS = [
    BODY,
    SUMMARY,
    blobs.link_payload("https://example.com", "T"),
    blobs.poll_payload({"title": "t"}),
    blobs.app_payload("A", "b"),
]
SEEDS += [
    path.read_bytes()
    for folder in ("attributed_body", "payload_data", "summary_info")
    for path in sorted(SHARED.glob(f"apple/samples/{folder}/*"))
]


def read_every_way(blob):
    body = read_body(blob)
    assert body.damaged or raw_text(blob).decode(errors="replace") == body.text
    with suppress(DamagedBlob):
        read_summary(blob).history(body.parts or [])
    for bundle, kind in ((URL_BALLOON, 0), (POLLS, 0), (POLLS, 4000), ("app", 0)):
        with suppress(DamagedBlob):
            read_balloon(bundle, kind, blob)


@given(mutated(SEEDS))
def test_mutated_blobs(blob):
    read_every_way(blob)


def cyclic_archive():
    uid = plistlib.UID
    return blobs.binary_plist(
        {
            "$top": {"root": uid(1)},
            "$objects": [
                "$null",
                {"richLinkMetadata": uid(1), "URL": uid(1), "NS.relative": uid(1), "userInfo": uid(99)},
            ],
        }
    )


def shared_revisions():
    version = {"t": blobs.attributed_body("x" * 100_000), "d": 1.0}
    versions = [version] * 1000
    return blobs.binary_plist({"ec": {str(part): versions for part in range(900)}})


HOSTILE = {
    "deep objects": lambda: HEADER + b"\x84\x01@\x84\x84\x84\x01A\x00\x85" + b"\x92\x84\x93" * 100_000,
    "endless superclasses": lambda: HEADER + b"\x84\x01@\x84" + b"\x84\x92\x00" * 100_000,
    "huge string": lambda: BODY[:73] + b"\x87" + b"\xff" * 7 + b"\x7fabc",
    "huge array": lambda: HEADER + b"\x84\x0c[999999999c]",
    "a million runs": lambda: blobs.attributed_body("x")[:-1] + b"\x97\x01\x00" * 1_000_000 + b"\x86",
    "cycle": cyclic_archive,
    "shared revisions": shared_revisions,
    "huge count": lambda: b"bplist00\xdf\x13" + b"\x7f" * 8 + b"\x08" + struct.pack(">6xBBQQQ", 1, 1, 1, 0, 18),
    "deep xml": lambda: b"<plist>" + b"<array>" * 50_000 + b"</array>" * 50_000 + b"</plist>",
    "xml entities": lambda: b'<!DOCTYPE p [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><plist><string>&b;</string></plist>',
}


@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_blobs_cost_little(name):
    blob = HOSTILE[name]()
    tracemalloc.start()
    read_every_way(blob)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000_000


@given(st.lists(st.tuples(st.text(min_size=1), st.integers(0, 200)), max_size=150, unique_by=lambda run: run[1]))
def test_bodies_agree_with_the_oracle(parts):
    blob = blobs.attributed_body([(text, {blobs.PART: index}) for text, index in parts])
    body = read_body(blob)
    assert body.text == typedstream.unarchive_from_data(blob).contents[0].value.value
    assert [(part.text, part.index) for part in body.parts] == parts


PLISTS = st.recursive(
    st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=30,
)


@given(st.dictionaries(st.text(), PLISTS))
def test_property_lists_agree_with_plistlib(document):
    def plain(value):
        if isinstance(value, Dictionary):
            return {key: plain(value.get(key)) for key in value.keys}
        return [plain(item) for item in value] if isinstance(value, Array) else value

    assert plain(Plist(blobs.binary_plist(document)).root()) == document


@given(mutated((media.voice_note(0.001),)))
def test_voice_note_headers(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "fuzzed.caf"
    path.write_bytes(data)
    with path.open("rb") as file:
        assert 0 <= (caf.duration(file) or 0) < 1e6


@given(
    st.dictionaries(
        st.sampled_from(["webhook_url", "chats", "events", "debounce_ms", "secret", "headers", "rules"]), JSON
    ),
    st.booleans(),
)
def test_rules(fields, complete):
    rule = ({"webhook_url": "https://example.com", "chats": [1]} if complete else {}) | fields
    rules, problems = parse_rules(json.dumps([rule]), "rules")
    assert len(rules) == 1 or problems


@given(
    st.text()
    | st.from_regex(
        r"(last |-)?[0-9]{1,25}[ ./:-]?([0-9]{1,2}[./:-]?){0,4}(d|y|am|z| days ago|\+[0-9:]{1,5})?", fullmatch=True
    ),
    st.booleans(),
)
def test_dates(typed, end):
    with suppress(BadArgument):
        assert abs(parse_moment(typed, "from", end=end)) < 2**63


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("2026-03-14", "2026-03-14T00:00", "2026-03-15T00:00"),
        (" March 14th, 2026", "2026-03-14T00:00", "2026-03-15T00:00"),
        ("14/3/2026", "2026-03-14T00:00", "2026-03-15T00:00"),
        ("DEC 2025", "2025-12-01T00:00", "2026-01-01T00:00"),
        ("2025", "2025-01-01T00:00", "2026-01-01T00:00"),
        ("2026-09-25 09:25 PM", "2026-09-25T21:25", "2026-09-25T21:25"),
        ("2026-09-26t04:25:00z", "2026-09-25T21:25", "2026-09-25T21:25"),
        ("1790396700", "2026-09-25T21:25", "2026-09-25T21:25"),
    ],
)
def test_date_spellings(typed, start, end):
    assert [
        clock.local_iso(instant)[:16] for instant in (parse_moment(typed, "from"), parse_moment(typed, "to", end=True))
    ] == [start, end]


@given(st.text() | st.from_regex(r"\+?[0-9 ().-]{1,20}", fullmatch=True), st.sampled_from(["US", "FR", "GB", "JP"]))
@example("+43000000", "US")
def test_an_address_is_canonical_after_one_pass(typed, region):
    key = canonical(typed, region)
    assert not key.startswith("+") or canonical(key, region) == key


@given(st.text())
def test_quoted_text_is_one_line_in_one_pair_of_quotes(text):
    shown = quoted(text)
    assert len(shown.splitlines()) == 1
    assert shown.replace("\\\\", "").replace('\\"', "").count('"') == 2
