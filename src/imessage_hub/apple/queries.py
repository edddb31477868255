"""Which rows to read. Each query here returns ids or counts, through one of Apple's own indexes."""

from collections.abc import Collection, Iterable, Mapping

from imessage_hub.apple.balloons import URL_BALLOON
from imessage_hub.apple.chatdb import Reader, each
from imessage_hub.apple.schema import DATE, IS_PENDING, IS_SHOWN, IS_TAPBACK, IS_UNREAD, NANOSECONDS_FROM
from imessage_hub.core import clock
from imessage_hub.core.model import Position

BEGINNING: Position = (-1, 0)
END: Position = (clock.FOREVER, 0)

_IN_CHAT = "chat_message_join j CROSS JOIN message m ON m.ROWID = j.message_id"
_WITH_CHAT = "message m CROSS JOIN chat_message_join j ON j.message_id = m.ROWID"


def between(start: int | None, end: int | None) -> tuple[Position, Position]:
    """The positions around the dates [start, end)."""
    return BEGINNING if start is None else (start, -1), END if end is None else (end, -1)


def _lanes(select: str, condition: str, *, chat: str | None, tail: str = "") -> str:
    """The rows between two positions, as `at`, `id` and whatever `select` adds.

    Rows dated in nanoseconds come in index order. The few that are dated in seconds, or not at all,
    are fetched beside them and placed by their converted date.
    """
    stored, row_id = ("j.message_date", "j.message_id") if chat else ("m.date", "m.ROWID")
    in_any_chat = f"EXISTS (SELECT 1 FROM chat_message_join j WHERE j.message_id = m.ROWID AND {IS_SHOWN})"
    source = f"{_IN_CHAT} WHERE j.chat_id = {chat} AND {IS_SHOWN}" if chat else f"message m WHERE {in_any_chat}"
    lanes = [
        (stored, f"{stored} BETWEEN max(:after_date, {NANOSECONDS_FROM}) AND :before_date"),
        (DATE, f"{stored} < {NANOSECONDS_FROM}"),
        (DATE, f"unlikely({stored} IS NULL)"),  # without the hint, macOS 27's indexes tempt SQLite to scan the chat
    ]
    return " UNION ALL ".join(
        f"""SELECT * FROM (SELECT {date} AS at, {row_id} AS id {select} FROM {source} AND {lane}
        AND (+{date}, {row_id}) > (:after_date, :after_id) AND (+{date}, {row_id}) < (:before_date, :before_id)
        AND {condition} {tail})"""
        for date, lane in lanes
    )


def _bounds(after: Position, before: Position) -> dict[str, int]:
    return {"after_date": after[0], "after_id": after[1], "before_date": before[0], "before_id": before[1]}


_POSITIONS = {
    (chat, newest): _lanes(
        "", f"{IS_TAPBACK} = :tapbacks", chat=chat, tail=f"ORDER BY 1 {order}, 2 {order} LIMIT :limit"
    )
    for chat in (":chat", None)
    for newest, order in ((True, "DESC"), (False, "ASC"))
}


def positions(
    reader: Reader,
    chats: Collection[int] | None,
    limit: int,
    *,
    after: Position = BEGINNING,
    before: Position = END,
    newest_first: bool = True,
    tapbacks: bool = False,
) -> list[Position]:
    """Messages, or else tapbacks, strictly between two positions. `chats` None is every chat."""
    sql = _POSITIONS[None if chats is None else ":chat", newest_first]
    found: list[Position] = []
    for chat in [None] if chats is None else chats:
        found += reader.rows(sql, chat=chat, limit=limit, tapbacks=tapbacks, **_bounds(after, before))
    return sorted(found if len(chats or ()) <= 1 else dict.fromkeys(found), reverse=newest_first)[:limit]


_IS_PREVIEW = f"m.balloon_bundle_id IS '{URL_BALLOON}'"
_HAS_LINK = " OR ".join(f"instr(CAST(m.{name} AS BLOB), CAST('://' AS BLOB))" for name in ("text", "attributedBody"))
_BESIDE_LINK = {
    earlier: _lanes(f", {fits}", f"NOT {IS_TAPBACK}", chat=":chat", tail=f"ORDER BY 1 {order}, 2 {order} LIMIT 1")
    for earlier, order, fits in ((True, "DESC", f"{_IS_PREVIEW} OR {_HAS_LINK}"), (False, "ASC", _IS_PREVIEW))
}


def beside_link(reader: Reader, chat: int, place: Position, *, earlier: bool) -> Position | None:
    """The chat's next message if it is a preview, or its previous one if that is a preview or has a link."""
    bounds = _bounds(BEGINNING, place) if earlier else _bounds(place, END)
    rows = reader.rows(_BESIDE_LINK[earlier], chat=chat, **bounds)
    date, message_id, fits = (max if earlier else min)(rows, default=(0, 0, False))
    return (date, message_id) if fits else None


ANY_DATE = (BEGINNING[0], END[0])
_ARRIVED = f"""
SELECT DISTINCT j.message_id FROM {_IN_CHAT}
WHERE {{}} j.message_id > :since AND j.message_id <= :highest AND {IS_SHOWN}
    AND +({DATE}) BETWEEN :earliest AND :latest
ORDER BY j.message_id LIMIT :limit
"""


def arrived_after(
    reader: Reader,
    chats: Collection[int] | None,
    since: int,
    highest: int,
    limit: int,
    dates: tuple[int, int] = ANY_DATE,
) -> list[int]:
    """Raw rows, tapbacks included, in the order of their arrival. `dates` is [from, to)."""
    sql = _ARRIVED.format("" if chats is None else "j.chat_id = :chat AND")
    bounds = {"since": since, "highest": highest, "earliest": dates[0], "latest": dates[1] - 1, "limit": limit}
    rows = (reader.rows(sql, chat=chat, **bounds) for chat in ([None] if chats is None else chats))
    return sorted({message_id for found in rows for (message_id,) in found})[:limit]


def highest_in(reader: Reader, chats: Collection[int] | None, up_to: int = 2**62) -> int:
    if chats is None:
        return min(highest_id(reader), up_to)
    query = "SELECT max(message_id) FROM chat_message_join WHERE chat_id = :chat AND message_id <= :up_to"
    return max((reader.value(query, chat=chat, up_to=up_to) or 0 for chat in chats), default=0)


def highest_id(reader: Reader) -> int:
    return int(reader.value("SELECT max(ROWID) FROM message") or 0)


def position_of(reader: Reader, message_id: int) -> Position | None:
    rows = reader.rows(f"SELECT {DATE}, m.ROWID FROM message m WHERE m.ROWID = :id", id=message_id)
    return rows[0] if rows else None


def ids_by_guid(reader: Reader, guids: Iterable[str], within: Collection[int] | None) -> dict[str, int]:
    query = f"""
    SELECT m.guid, m.ROWID, j.chat_id FROM json_each(:guids) guids CROSS JOIN message m ON m.guid = guids.value
    CROSS JOIN chat_message_join j ON j.message_id = m.ROWID WHERE {IS_SHOWN}
    """
    rows = reader.rows(query, guids=each(guids))
    return {guid: message_id for guid, message_id, chat in rows if within is None or chat in within}


def stored_ids(reader: Reader, guids: Iterable[str]) -> dict[str, int]:
    """By GUID, whether or not the row has a chat."""
    query = "SELECT m.guid, m.ROWID FROM json_each(:guids) guids CROSS JOIN message m ON m.guid = guids.value"
    return dict(reader.rows(query, guids=each(guids)))


def pointing_at(reader: Reader, forms: Iterable[str]) -> list[int]:
    """Tapbacks, stickers, votes and poll updates that name one of these targets."""
    query = """
    SELECT m.ROWID FROM json_each(:forms) forms CROSS JOIN message m ON m.associated_message_guid = forms.value
    """
    return [message_id for (message_id,) in reader.rows(query, forms=each(forms))]


def thread_replies(reader: Reader, root_guid: str) -> list[Position]:
    query = f"SELECT {DATE}, m.ROWID FROM message m WHERE m.thread_originator_guid = :root AND NOT {IS_TAPBACK}"
    return sorted(reader.rows(query, root=root_guid))


def unlinked(reader: Reader, after: int) -> list[tuple[int, int]]:
    """(id, date) of rows that belong to no chat yet, and were not deleted from one."""
    deleted = "chat_recoverable_message_join"
    kept = f"AND m.ROWID NOT IN (SELECT message_id FROM {deleted} WHERE message_id > :after)"
    query = f"""
    SELECT m.ROWID, {DATE} FROM message m WHERE m.ROWID > :after
    AND NOT EXISTS (SELECT 1 FROM chat_message_join WHERE message_id = m.ROWID)
    {kept if reader.schema.has_table(deleted) else ""}
    """
    return reader.rows(query, after=after)


def unlinked_among(reader: Reader, ids: Iterable[int]) -> set[int]:
    query = """SELECT m.ROWID FROM json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value
    WHERE NOT EXISTS (SELECT 1 FROM chat_message_join WHERE message_id = m.ROWID)"""
    return {message_id for (message_id,) in reader.rows(query, ids=each(ids))}


def dates_of(reader: Reader, ids: Iterable[int]) -> dict[int, int]:
    """By id, for the rows that still exist."""
    query = f"SELECT m.ROWID, {DATE} FROM json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value"
    return dict(reader.rows(query, ids=each(ids)))


def dated_after(reader: Reader, date: int) -> list[int]:
    """Raw rows, whether or not they have a chat yet."""
    return sorted(row for (row,) in reader.rows("SELECT m.ROWID FROM message m WHERE m.date > :date", date=date))


def sharing_a_date(reader: Reader, ids: Iterable[int]) -> list[int]:
    """Every row at each date where one of these rows is not alone."""
    query = """
    SELECT group_concat(m.ROWID) FROM message m WHERE m.date IN (
        SELECT own.date FROM json_each(:ids) ids CROSS JOIN message own ON own.ROWID = ids.value)
    GROUP BY m.date HAVING count(*) > 1
    """
    return [row for (found,) in reader.rows(query, ids=each(ids)) for row in _ids(found)]


def recently_active(reader: Reader, rows: int) -> tuple[set[int], int]:
    """The chats of the newest rows, and the date from which on no other chat has a row."""
    query = "SELECT date FROM message ORDER BY date DESC LIMIT 1 OFFSET :rows"
    horizon = reader.value(query, rows=rows) or 0
    if horizon < NANOSECONDS_FROM:
        return set(), clock.FOREVER
    active = f"SELECT DISTINCT j.chat_id FROM {_WITH_CHAT} WHERE m.date >= :horizon"
    return {chat for (chat,) in reader.rows(active, horizon=horizon)}, horizon


def _last_dates(condition: str) -> str:
    lanes = _lanes("", f"NOT {IS_PENDING} AND {condition}", chat="chats.value", tail="ORDER BY 1 DESC LIMIT 1")
    return f"SELECT chats.value, (SELECT max(at) FROM ({lanes})) FROM json_each(:chats) chats"


_LAST_DATES = {True: _last_dates("1"), False: _last_dates(f"NOT {IS_TAPBACK}")}


def last_dates(reader: Reader, chats: Iterable[int], *, tapbacks: bool) -> dict[int, int | None]:
    """None for a chat without messages."""
    return dict(reader.rows(_LAST_DATES[tapbacks], chats=each(chats), now=clock.now(), **_bounds(BEGINNING, END)))


def flagged_unread(reader: Reader) -> tuple[dict[int, list[Position]], dict[int, list[Position]]]:
    """The incoming messages, and the tapbacks, that are not marked read. By chat, oldest first."""
    query = f"SELECT j.chat_id, {DATE}, m.ROWID, {IS_TAPBACK} FROM {_WITH_CHAT} WHERE {IS_UNREAD} AND {IS_SHOWN}"
    found: tuple[dict[int, list[Position]], dict[int, list[Position]]] = {}, {}
    for chat, date, message_id, is_tapback in sorted(reader.rows(query)):
        found[is_tapback].setdefault(chat, []).append((date, message_id))
    return found


_NEWEST_READ = f"""
SELECT chat, {DATE}, m.ROWID FROM (SELECT json_extract(value, '$[0]') AS chat, json_extract(value, '$[1]') AS since
    FROM json_each(:chats))
CROSS JOIN message m ON m.ROWID = (
    SELECT m.ROWID FROM {_IN_CHAT} WHERE j.chat_id = chat AND j.message_date BETWEEN since AND :now
    AND +m.is_read = 1 AND +m.is_from_me = 0 AND NOT ifnull(m.item_type, 0) AND NOT {IS_TAPBACK}
    ORDER BY j.message_date DESC, j.message_id DESC LIMIT 1)
"""


def newest_read(reader: Reader, since: Mapping[int, int]) -> dict[int, Position]:
    """For each chat, the last incoming message that was read, if it is not older than the date given."""
    rows = reader.rows(_NEWEST_READ, chats=each(since.items()), now=clock.now())
    return {chat: (date, message_id) for chat, date, message_id in rows}


def spam_among(reader: Reader, ids: Iterable[int]) -> set[int]:
    query = "SELECT m.ROWID FROM json_each(:ids) ids CROSS JOIN message m ON m.ROWID = ids.value WHERE m.is_spam"
    return {message_id for (message_id,) in reader.rows(query, ids=each(ids))}


def last_given_name(reader: Reader, chat: int) -> str:
    query = f"""SELECT CAST(m.group_title AS BLOB) FROM {_IN_CHAT} WHERE j.chat_id = :chat AND +m.item_type = 2
    ORDER BY j.message_date DESC LIMIT 1"""
    return bytes(reader.value(query, chat=chat) or b"").decode(errors="replace")


def outgoing_between(reader: Reader, above: int, earliest: int, latest: int) -> list[int]:
    """The owner's rows above a checkpoint, within two dates."""
    query = f"""
    SELECT m.ROWID FROM message m WHERE m.date BETWEEN :earliest AND :latest AND +m.ROWID > :above
    AND +m.is_from_me = 1 AND NOT {IS_TAPBACK} AND NOT ifnull(m.item_type, 0) AND ifnull(m.schedule_type, 0) != 2
    """
    return sorted(message_id for (message_id,) in reader.rows(query, above=above, earliest=earliest, latest=latest))


def last_outgoing(reader: Reader, count: int) -> list[int]:
    query = f"SELECT m.ROWID FROM message m WHERE +m.is_from_me AND NOT {IS_TAPBACK} ORDER BY 1 DESC LIMIT :count"
    return [message_id for (message_id,) in reader.rows(query, count=count)][::-1]


def newest_date_up_to(reader: Reader, row_id: int, not_after: int) -> int:
    """The newest date that someone who had read up to this row had seen."""
    query = "SELECT m.date FROM message m WHERE m.date <= :limit AND +m.ROWID <= :id ORDER BY m.date DESC LIMIT 1"
    return int(reader.value(query, id=row_id, limit=not_after) or 0)


def newest_date_below(reader: Reader, row_id: int, not_after: int) -> int:
    """The newest date among the rows with a lower id, in whichever unit they are dated. A missing date is zero."""
    query = f"SELECT max({DATE}) FROM message m WHERE m.date < {NANOSECONDS_FROM} AND +m.ROWID < :id"
    return max(int(reader.value(query, id=row_id) or 0), newest_date_up_to(reader, row_id - 1, not_after))


def failed_since(reader: Reader, date: int) -> list[int]:
    query = f"""
    SELECT m.ROWID FROM message m WHERE m.date >= :date AND +m.is_from_me = 1 AND +m.error != 0 AND NOT {IS_TAPBACK}
    """
    return [message_id for (message_id,) in reader.rows(query, date=date)]


def _ids(concatenated: str | None) -> list[int]:
    return list(map(int, concatenated.split(","))) if concatenated else []


def own_addresses(reader: Reader) -> set[str]:
    """The addresses that the owner lately wrote from, or was written to at."""
    query = """SELECT DISTINCT CAST(address AS BLOB)
    FROM (SELECT m.destination_caller_id AS address FROM message m ORDER BY m.ROWID DESC LIMIT 500)"""
    return {address.decode(errors="replace") for (address,) in reader.rows(query) if address}


def scheduled(reader: Reader) -> list[Position]:
    """The owner's messages that wait to be sent, soonest first."""
    query = f"""
    SELECT m.date, m.ROWID FROM message m WHERE m.date > :now AND +m.schedule_type = 2 AND +m.schedule_state IN (1, 2)
    AND +m.is_from_me = 1 AND NOT ifnull(m.error, 0) AND NOT {IS_TAPBACK}
    """
    return sorted(reader.rows(query, now=clock.now()))


_COUNTED = _lanes(
    f", m.is_from_me AS mine, {_IS_PREVIEW} AS preview",
    f"NOT {IS_TAPBACK} AND NOT {IS_PENDING}",
    chat=":chat",
)


def count_rows(reader: Reader, chat: int, after: Position, before: Position) -> tuple[int, int, list[tuple[int, int]]]:
    """Sent, received, and the link previews among them, each with the row before it in the chat."""
    previous = """SELECT message_id FROM chat_message_join j WHERE chat_id = :chat
    AND (j.message_date, message_id) < (at, id) ORDER BY j.message_date DESC, message_id DESC LIMIT 1"""
    previews = f"group_concat(CASE WHEN preview THEN id || ',' || ifnull(({previous}), 0) END)"
    query = f"SELECT count(*), total(mine), {previews} FROM ({_COUNTED})"
    total, sent, pairs = reader.rows(query, chat=chat, now=clock.now(), **_bounds(after, before))[0]
    ids = _ids(pairs)
    return int(sent), total - int(sent), list(zip(ids[::2], ids[1::2], strict=True))


def account_login(reader: Reader, account_id: str) -> str | None:
    """The address that an account is signed in with, stored as `E:<email>` or `P:<phone>`."""
    query = "SELECT c.account_login FROM chat c WHERE c.account_id = :id AND length(c.account_login) > 2 LIMIT 1"
    login = reader.value(query, id=account_id)
    return str(login[2:] if login[1] == ":" else login) if login else None
