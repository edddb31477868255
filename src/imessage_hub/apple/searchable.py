"""The words of many rows at once, for search."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from imessage_hub.apple.attachments import Folders, load_attachments
from imessage_hub.apple.balloons import APP_MARK, URL_BALLOON, balloon_words, read_balloon
from imessage_hub.apple.body import CODE_KEY, TRANSCRIPT_KEY, raw_text, read_body
from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.apple.edits import read_summary
from imessage_hub.apple.schema import DATE, HAS_SUMMARY, IS_SHOWN, IS_TAPBACK
from imessage_hub.apple.typedstream import DamagedBlob
from imessage_hub.core.filetypes import DOCUMENTS
from imessage_hub.core.model import Attachment, Message

ATTACHMENT, IMAGE, AUDIO, LINK, PDF, DOCUMENT, VIDEO = 1, 2, 4, 8, 16, 32, 64
_KINDS_BY_TYPE = dict.fromkeys(DOCUMENTS - {"card"}, DOCUMENT) | {"pdf": PDF | DOCUMENT, "video": VIDEO}
ME = 0
"""A row's sender is its handle id plus one, or this."""

IN_RANGE = "message m CROSS JOIN chat_message_join j ON j.message_id = m.ROWID WHERE m.ROWID BETWEEN :low AND :high"
_LISTED = """json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value
CROSS JOIN chat_message_join j ON j.message_id = m.ROWID WHERE 1"""
_TRANSLATED = "instr(m.message_summary_info, CAST('translatedText' AS BLOB))"
_MAY_BE_UNSENT = "(m.date_retracted > 0 OR instr(m.message_summary_info, CAST('rp' AS BLOB)))"
IN_COLUMN = "m.text != '' AND NOT (ifnull(m.date_edited, 0) > 0 AND ifnull(length(m.attributedBody), 0))"
_IS_PLAIN_TEXT, _IS_RARE, _IS_UNSENT, _UNSEEN_SIGNS = 1, 2, 4, 8
_STORED_AND_FLAGS = f"""
    CAST(CASE WHEN {IN_COLUMN} THEN m.text ELSE ifnull(m.attributedBody, '') END AS BLOB),
    {_IS_PLAIN_TEXT} * (({IN_COLUMN}) IS 1)
        | {_IS_RARE} * ((m.is_audio_message OR coalesce(m.balloon_bundle_id, m.subject) NOT NULL) IS 1)
"""
_ROWS = f"""
SELECT {DATE}, m.ROWID, j.chat_id,
    CASE WHEN m.is_from_me THEN {ME} ELSE max(CAST(ifnull(m.handle_id, 0) AS INTEGER), 0) + 1 END,
    {_STORED_AND_FLAGS} | CASE
        WHEN {HAS_SUMMARY}
        THEN {_UNSEEN_SIGNS} + {_IS_RARE} * ({_TRANSLATED} > 0 IS 1) + {_IS_UNSENT} * ({_MAY_BE_UNSENT} IS 1)
        WHEN m.part_count > 1 OR instr(m.attributedBody, :code_key) THEN {_UNSEEN_SIGNS} ELSE 0 END
FROM {{}} AND {IS_SHOWN} AND NOT {IS_TAPBACK} AND NOT ifnull(m.item_type, 0)
"""
_TEXTS = f"""
SELECT m.ROWID, {_STORED_AND_FLAGS} | {_IS_RARE} * ({_TRANSLATED} > 0 IS 1)
FROM message m WHERE m.ROWID BETWEEN :low AND :high AND NOT {IS_TAPBACK}
"""
_RARE = f"""
SELECT m.ROWID, m.is_audio_message, m.balloon_bundle_id, ifnull(m.associated_message_type, 0),
    CAST(m.payload_data AS BLOB), CAST(m.subject AS BLOB),
    CASE WHEN {_TRANSLATED} THEN CAST(m.message_summary_info AS BLOB) END,
    CASE WHEN instr(m.attributedBody, :transcript_key) THEN CAST(m.attributedBody AS BLOB) END
FROM json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value
"""


class Others:
    """By id, for the few rows that have any: their words besides the text, and what they carry."""

    def __init__(self, reader: Reader, folders: Folders, ids: range | Sequence[int], rare: Iterable[int]) -> None:
        self.words: dict[int, list[str]] = defaultdict(list)
        self.kinds: dict[int, int] = defaultdict(int)
        self.cards: set[int] = set()
        """The rows that an app drew. Their text holds a mark for the card."""
        for message_id, files in load_attachments(reader, folders, ids).items():
            self.words[message_id], self.kinds[message_id] = _file_words(files), _file_kinds(files)
        sounds = (message_id for message_id, kinds in self.kinds.items() if kinds & AUDIO)
        for row in reader.rows(_RARE, ids=each({*sounds, *rare}), transcript_key=TRANSCRIPT_KEY):
            self._add(row)

    def _add(self, row: Any) -> None:
        message_id, audio, bundle, associated_type, payload, subject, summary, spoken = row
        self.kinds[message_id] |= (AUDIO if audio else 0) | (LINK if bundle == URL_BALLOON else 0)
        words = self.words[message_id]
        if bundle and bundle != URL_BALLOON:
            self.cards.add(message_id)
        if subject:
            words.append(subject.decode(errors="replace"))
        if spoken:
            words.append(read_body(spoken).transcript or "")
        try:
            words += balloon_words(read_balloon(bundle, associated_type, payload)) if bundle else ()
            words += [read_summary(summary).translation or ""] if summary else ()
        except DamagedBlob:
            return  # flagged when the message is read


class Batch(NamedTuple):
    """Some rows as columns, newest first. A message in two chats has two rows."""

    dates: Sequence[int]
    ids: Sequence[int]
    chats: Sequence[int]
    senders: Sequence[int]
    texts: list[bytes]
    """Each row's text in UTF-8."""
    others: Others
    inexact: set[int]
    """The rows that may show fewer words than they store, such as the file name of an unsent photo."""
    with_unseen_signs: list[int]
    """The places of the rows in which a mark, an earlier version or a part may name a code that the text does not."""


def read_batch(reader: Reader, folders: Folders, ids: range | Sequence[int]) -> Batch:
    if isinstance(ids, range):
        rows = reader.rows(_ROWS.format(IN_RANGE), low=ids.start, high=ids.stop - 1, code_key=CODE_KEY)
    else:
        rows = reader.rows(_ROWS.format(_LISTED), ids=each(ids), code_key=CODE_KEY)
    rows.sort(reverse=True)
    dates, found, chats, senders, stored, flags = _columns(rows, 6)
    texts, others = _read_words(reader, folders, ids, found, stored, flags)
    signed = [place for place in compress(range(len(flags)), flags) if flags[place] & _UNSEEN_SIGNS]
    unsent = {found[place] for place in signed if flags[place] & _IS_UNSENT}
    return Batch(dates, found, chats, senders, texts, others, unsent | others.cards, signed)


def read_words(reader: Reader, folders: Folders, ids: range) -> tuple[Sequence[int], list[bytes], Others]:
    """The ids, texts and other words of a `Batch`, in half the time. It includes rows that no chat shows."""
    found, stored, flags = _columns(reader.rows(_TEXTS, low=ids.start, high=ids.stop - 1), 3)
    return found, *_read_words(reader, folders, ids, found, stored, flags)


def _columns(rows: list[Any], count: int) -> list[list[Any]]:
    return [[*map(itemgetter(column), rows)] for column in range(count)]


def _read_words(
    reader: Reader,
    folders: Folders,
    ids: range | Sequence[int],
    found: list[int],
    stored: list[bytes],
    flags: list[int],
) -> tuple[list[bytes], Others]:
    texts = [one if flag & _IS_PLAIN_TEXT else raw_text(one) for one, flag in zip(stored, flags, strict=True)]
    rare = [place for place in compress(range(len(flags)), flags) if flags[place] & _IS_RARE]
    others = Others(reader, folders, ids, (found[place] for place in rare))
    for place in rare:
        if found[place] in others.cards:
            texts[place] = texts[place].replace(APP_MARK.encode(), b"")
    return texts, others


def _file_words(files: Sequence[Attachment]) -> list[str]:
    return [
        word for file in files if not file.is_hidden for word in (file.name, file.description, file.transcript) if word
    ]


def _file_kinds(files: Sequence[Attachment]) -> int:
    kinds = 0
    for file in files:
        if not file.is_hidden:
            kinds |= ATTACHMENT | (
                IMAGE if file.is_image else AUDIO if file.is_audio else _KINDS_BY_TYPE.get(file.file_type, 0)
            )
    return kinds


def words_and_kinds(message: Message) -> tuple[list[str], int]:
    """What a `Batch` would hold for this message besides its text, as the message reads now."""
    words = [*_file_words(message.attachments), *balloon_words(message.link or message.poll or message.app)]
    words += filter(None, (message.subject, message.transcript, message.translation))
    link = LINK if message.is_preview and not message.unsent_at else 0
    return words, _file_kinds(message.attachments) | link | (AUDIO if message.is_audio else 0)


def ids_in(block: int, size: int) -> range:
    return range(block * size, (block + 1) * size)


def occupied_blocks(reader: Reader, size: int, lowest: int = 0) -> list[int]:
    """Which runs of `size` row ids hold any row. Ids have gaps, some of them huge."""
    blocks: list[int] = []
    query = "SELECT min(ROWID) FROM message WHERE ROWID >= :low"
    while (row := reader.value(query, low=(blocks[-1] + 1) * size if blocks else lowest)) is not None:
        blocks.append(row // size)
    return blocks


def fingerprint(reader: Reader, ids: range) -> object:
    """Differs once any of these rows was edited, moved, recovered, transcribed or given a file."""
    query = f"""
    SELECT count(*), total(m.ROWID), total(j.chat_id), total(m.ROWID * {IS_SHOWN}), total(m.date % 1000003),
        total(m.date_edited % 1000003), total(length(m.attributedBody)), total(length(m.text)),
        total(length(m.payload_data)), total(length(m.message_summary_info))
    FROM {IN_RANGE}
    """
    files = """
    SELECT count(*), total(length(a.user_info)), total(length(a.transfer_name)) FROM message_attachment_join link
    CROSS JOIN attachment a ON a.ROWID = link.attachment_id WHERE link.message_id BETWEEN :low AND :high
    """
    queries = (query, files) if reader.schema.has_attachments else (query,)
    return [reader.rows(sql, low=ids.start, high=ids.stop - 1) for sql in queries]


def changeable_since(reader: Reader, date: int) -> list[int]:
    """Recent rows whose words may have changed, or arrived late."""
    query = """
    SELECT m.ROWID FROM message m WHERE m.date >= :date AND (
        m.date_edited > 0 OR m.is_audio_message OR +m.cache_has_attachments OR m.balloon_bundle_id NOT NULL
        OR m.schedule_type OR m.ROWID > (SELECT max(ROWID) - 100 FROM message))
    """
    return [message_id for (message_id,) in reader.rows(query, date=date)]


def in_doubt(reader: Reader, ids: Iterable[int], chats: Collection[int] | None) -> list[int]:
    """Those that were edited or unsent, or that these chats no longer show."""
    within = "" if chats is None else "AND +j.chat_id IN (SELECT value FROM json_each(:chats))"
    query = f"""
    SELECT ids.value FROM json_each(:ids) ids WHERE NOT EXISTS (
        SELECT 1 FROM message m CROSS JOIN chat_message_join j ON j.message_id = m.ROWID WHERE m.ROWID = ids.value
        AND {IS_SHOWN} AND {HAS_SUMMARY} IS NOT 1 {within})
    """
    return [message_id for (message_id,) in reader.rows(query, ids=each(ids), chats=each(chats or ()))]
