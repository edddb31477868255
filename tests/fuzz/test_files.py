"""A stranger's file gives its words or a clear error, and so does a damaged backup."""

import plistlib
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from datetime import datetime
from functools import cache

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from imessage_hub.apple.cards import mac_cards
from imessage_hub.apple.phone_cards import phone_cards
from imessage_hub.apple.sources import open_source
from imessage_hub.core.errors import BadArgument, DatabaseUnavailable, UnknownMedia, UnsafeMedia
from imessage_hub.core.model import FileText
from imessage_hub.core.settings import load_settings
from imessage_hub.macos import converters
from imessage_hub.macos.extraction import reading
from imessage_hub.macos.system import Mac
from imessage_hub.simulator.people import CONTACTS_SCHEMA, add_calls
from tests.files import making
from tests.fuzz.strategies import mutated, one_in, phrases
from tests.sources.backups import PASSWORD, PHONE_CONTACTS_SCHEMA, back_up
from tests.world import ANN, made

WORDS = phrases(*"aé晚😀<>&\"'-:= ", "----", "+AGE-", "~{<:~}", "&amp;", "media/", "Harbor").filter(
    lambda words: words.isprintable() and words.strip()
)
MAKERS = {
    "text": str.encode,
    "word": making.docx,
    "excel": making.xlsx,
    "powerpoint": making.pptx,
    "calendar": making.invitation,
    "card": making.card,
}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("fuzzed") / "file"

    def write(data):
        path.write_bytes(data)
        return path

    return write


def text_in(path, kind):
    """In this process, which is quick, and safe for a file that the test made whole."""
    return msgspec.json.decode(reading.text(path, kind, "10000", ""), type=FileText).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@one_in(4)
@given(WORDS)
def test_unicode_text_is_read_exactly(file, encoding, words):
    assert text_in(file(words.encode(encoding)), "text") == words.rstrip()


@pytest.mark.parametrize("kind", ["word", "excel", "powerpoint", "calendar", "card"])
@one_in(20)
@given(WORDS.filter(lambda words: not {*words} & {*",;\\"}))  # the makers do not escape these
def test_the_words_of_a_document_survive(file, kind, words):
    assert f"a{words}z" in text_in(file(MAKERS[kind](f"a{words}z")), kind)


@pytest.mark.parametrize(
    ("line", "shown"),
    [("SUMMARY:Tea", "Event: Lunch\nEvent: Tea\n"), ("ORGANIZER;CN=Cole,Cat:mailto:c@d.e", "Cole, Cat <c@d.e>")],
)
def test_an_invitation_that_breaks_a_rule_is_shown_in_plain_words(file, line, shown):
    assert shown in text_in(file(making.invitation(f"Lunch\r\n{line}")), "calendar")


def test_dashes_in_a_word_document_are_not_taken_for_the_mark_of_a_picture(file):
    words = "----social-media/news----" + "-" * 200_000
    started = time.process_time()
    assert text_in(file(making.docx(words)), "word") == words
    assert time.process_time() - started < 5


@cache
def whole(kind):
    return (MAKERS | {"pdf": making.pdf, "video": making.video})[kind]("Harbor")


@one_in(40)
@given(st.sampled_from([*MAKERS, "pdf", "video"]), st.data())
def test_a_damaged_file_gives_a_result_or_blames_the_file(file, kind, data):
    """Through the real child process, because native code reads most of these."""
    path = file(data.draw(mutated([whole(kind)])))
    try:
        if kind == "video":
            assert converters.frame_picture(Mac(), path, 0, 200_000)[0].startswith(b"\xff\xd8")
        else:
            assert "\0" not in converters.text_of(Mac(), path, kind, characters=1000).text
    except (UnsafeMedia, BadArgument) as error:
        assert "took over" not in error.message  # noqa: PT017


@pytest.fixture(scope="module")
def backups(tmp_path_factory):
    """A folder with a plain backup and an encrypted one."""
    folder = tmp_path_factory.mktemp("backups")
    with made(tmp_path_factory.mktemp("mac"), demo=False) as mac:
        mac.store.add(mac.ann, "look", ANN, files={"notes.txt": b"heron"})
        add_calls(mac.home, [])
        back_up(mac.home, folder / "plain")
        back_up(mac.home, folder / "encrypted", PASSWORD)
    return folder


def open_with(archive, changed, data):
    """Opens the archive while that file holds that data. Only an error that names the archive may stop it."""
    home, before = archive.parent.parent / "reader", changed.read_bytes()
    settings = load_settings(environ={"HOME": str(home), "IMESSAGE_ARCHIVE": str(archive)})
    changed.write_bytes(data)
    try:
        with closing(open_source(msgspec.structs.replace(settings, archive_password=PASSWORD))) as source:
            source.address_book.current()
            with source.db.snapshot() as reader:
                [(stored,)] = reader.rows("SELECT filename FROM attachment")
            with suppress(UnknownMedia):
                assert source.readable(source.folders.path(stored))
    except DatabaseUnavailable as error:
        assert str(archive) in error.message  # noqa: PT017
    finally:
        changed.write_bytes(before)
    assert not settings.scratch_dir.exists(), "decrypted files were left behind"
    shutil.rmtree(home, ignore_errors=True)


def in_both_formats(content):
    return [plistlib.dumps(content, fmt=kind) for kind in plistlib.PlistFormat]


INFO = in_both_formats({"Device Name": "A", "Last Backup Date": datetime(2026, 3, 14), "Size": 1, "Key": b"k"})


@one_in(2)
@given(mutated(INFO))
@example(INFO[0].replace(b"2026-03-14", b"soon"))
@example(INFO[0].replace(b"2026-03-14", b"0001-01-01"))
@example(INFO[0].replace(b"UTF-8", b"UTF-9"))
@example(b"<plist><key>a</key></plist>")
def test_backups_are_listed_whatever_their_descriptions_hold(backups, data):
    open_with(backups, backups / "plain/Info.plist", data)


@one_in(2)
@given(st.sampled_from(["BackupKeyBag", "ManifestKey", "Manifest.plist", "Status.plist", "Manifest.db"]), st.data())
def test_a_damaged_encrypted_backup_opens_or_is_refused(backups, part, data):
    archive = backups / "encrypted"
    manifest = plistlib.loads((archive / "Manifest.plist").read_bytes())
    if part in manifest:
        value = data.draw(mutated([manifest[part]]) | st.sampled_from(["text", 1, [], {}, b""]))
        open_with(archive, archive / "Manifest.plist", plistlib.dumps(manifest | {part: value}))
    else:
        open_with(archive, archive / part, data.draw(mutated([(archive / part).read_bytes()])))


CELLS = st.sampled_from([1, 1, 1, 3, 5, 12, None, "", "Ann", "_$!<", b"\xff", 1e300, float("inf"), -1e11])


@pytest.mark.parametrize(
    ("schema", "read"),
    [(CONTACTS_SCHEMA, lambda db: mac_cards(db, 0)), (PHONE_CONTACTS_SCHEMA, phone_cards)],
    ids=["mac", "iphone"],
)
@one_in(4)
@given(st.lists(CELLS, min_size=1, max_size=7))
@example([float("inf")])
def test_contact_cards_hold_text_whatever_their_columns_hold(schema, read, cells):
    with closing(sqlite3.connect(":memory:")) as db:
        db.text_factory = lambda raw: raw.decode(errors="replace")
        db.executescript(schema)
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            is_key = [key for (key,) in db.execute("SELECT pk FROM pragma_table_info(?)", (table,))]
            row = [1 if key else cells[place % len(cells)] for place, key in enumerate(is_key)]
            db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({','.join('?' * len(row))})", row)
        for card in read(db):
            entries = *card.phones, *card.emails, *card.relations, *card.dates
            assert isinstance(card.name, str)
            assert all(entry.value and isinstance(entry.label + entry.value, str) for entry in entries)
