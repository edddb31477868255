"""Each reading operation, as each interface spells it, with its right answer from plain SQL or the archive's truth."""

import sqlite3
import unicodedata
from dataclasses import dataclass, field
from urllib.parse import quote

from imessage_hub.apple.body import read_body

IS_MESSAGE = "associated_message_type = 0"
# `imessage demo generate` dates the second row of a split link 1 ns after the first.
NOT_SPLIT = "(balloon_bundle_id IS NULL OR m.date - 1 IS NOT (SELECT date FROM message WHERE ROWID = m.ROWID - 1))"


@dataclass
class Operation:
    name: str
    tool: tuple | None = None
    rest: tuple | None = None
    cli: list | None = None
    peers: dict | None = None
    expected: list | None = None
    """Message or chat ids, in any order."""
    rest_ids: dict = field(default_factory=dict)


def plain(text):
    return "".join(c for c in unicodedata.normalize("NFD", text.lower()) if not unicodedata.combining(c))


def operations(home):
    db = sqlite3.connect(f"file:{home}/Library/Messages/chat.db?mode=ro", uri=True)

    def column(sql, *parameters):
        return [row[0] for row in db.execute(sql, parameters)]

    sizes = db.execute(
        "SELECT chat_id, count(*), max(message_date) FROM chat_message_join GROUP BY 1 ORDER BY 2 DESC"
    ).fetchall()
    busiest, quiet = sizes[0][0], min(sizes, key=lambda size: size[2])[0]
    small = next(chat for chat, count, _ in reversed(sizes) if count >= 70)
    guids = dict(db.execute("SELECT ROWID, guid FROM chat"))
    [address] = column("SELECT chat_identifier FROM chat WHERE ROWID = ?", busiest)
    timeline = "SELECT m.ROWID FROM chat_message_join JOIN message m ON m.ROWID = message_id"
    timeline += f" WHERE chat_id = ? AND {IS_MESSAGE} AND {NOT_SPLIT} ORDER BY message_date DESC LIMIT ? OFFSET ?"
    depth = sizes[0][1] // 2
    [middle] = column(timeline, busiest, 1, depth)
    [middle_guid] = column("SELECT guid FROM message WHERE ROWID = ?", middle)
    some_words = (
        word
        for body in column("SELECT attributedBody FROM message WHERE ROWID > ? LIMIT 300", middle)
        for word in read_body(body).text.split()
    )
    rare = max((word for word in some_words if word.isalpha() and word.isascii()), key=len).lower()

    truth = None
    if (home / "truth.db").exists():
        db.execute("ATTACH ? AS t", (f"file:{home}/truth.db?mode=ro",))
        named = "SELECT id, chat_id, text || ifnull((SELECT transfer_name FROM attachment WHERE ROWID = id), '')"
        named += " FROM truth ORDER BY id DESC"
        truth = [(row, chat, text.lower() if text.isascii() else plain(text)) for row, chat, text in db.execute(named)]

    def path(chat, rest="/messages"):
        return f"/v1/conversations/{quote(guids[chat], '')}{rest}"

    def recent(name, chat):
        expected, peers = column(timeline, chat, 50, 0), {"kind": "recent", "chat": chat, "guid": guids[chat]}
        return Operation(
            name,
            ("get_recent_messages", {"chat": chat, "limit": 50}),
            (path(chat), {"include_attachments": 1}),
            ["recent", chat, "--limit", 50],
            peers,
            expected,
        )

    def search(name, query, chat=None):
        hits = (row for row, where, text in truth or () if chat in (None, where) and plain(query) in text)
        expected = [row for row, _ in zip(hits, range(30), strict=False)] if truth else None
        rest = (path(chat) if chat else "/v1/messages", {"q": query, "limit": 30, "include_attachments": 1})
        peers = {"kind": "search", "query": query, "chat": chat, "guid": guids.get(chat)}
        return Operation(
            name,
            ("search_messages", {"query": query, "chat": chat}),
            rest,
            ["search", query, *(["--chat", chat] if chat else [])],
            peers,
            expected,
        )

    def narrowed(name, **filters):
        flags = [
            word for key, value in filters.items() for word in ([value] if key == "query" else [f"--{key}", value])
        ]
        renamed = {{"query": "q", "mode": "search_mode"}.get(key, key): value for key, value in filters.items()}
        return Operation(
            name, ("search_messages", filters), ("/v1/messages", {**renamed, "limit": 30}), ["search", *flags]
        )

    latest = [chat for chat, *_ in sorted(sizes, key=lambda size: -size[2])[:30]]
    found = [
        Operation(
            "List 30 chats",
            ("list_chats", {}),
            ("/v1/conversations", {"limit": 30}),
            ["list"],
            {"kind": "list"},
            latest,
        ),
        recent("Last 50, busiest chat", busiest),
        recent("Last 50, small chat", small),
        recent("Last 50, long-quiet chat", quiet),
        Operation(
            "A deep page",
            ("get_recent_messages", {"chat": busiest, "limit": 50, "before_msg_id": middle}),
            None,
            ["recent", busiest, "--limit", 50, "--before-msg-id", middle],
            {"kind": "recent", "guid": guids[busiest], "message": middle},
            column(timeline, busiest, 50, depth + 1),
        ),
        Operation(
            "Read 200, by address",
            ("read_messages", {"chat": address, "days": 365, "format": "compact"}),
            ("/v1/messages", {"chat": address, "limit": 200}),
            ["read", address, "--days", 365, "--limit", 200],
        ),
        search("Search, rare word", rare),
        search("Search, common word", "dinner"),
        search("Search, no match", "qwertzuiop"),
        search("Search, one letter", "z"),
        search("Search, accents", "CAFE"),
        search("Search, common word in a small chat", "the", small),
        narrowed("Search, words by sender and date", query=f"the {rare[:4]}", mode="words", sender=address, to="2y"),
        narrowed("Search, photos from me", has="image", sender="me"),
        narrowed("Search, a common word that no photo has", query="the", has="image"),
        narrowed("Search, by relevance", query="the", order="relevance"),
        Operation(
            "Context",
            ("get_message_context", {"message_id": middle}),
            (f"/v1/messages/{middle_guid}/context", {}),
            ["context", middle],
            {"kind": "context", "message": middle},
        ),
        Operation(
            "Catch-up", ("catch_up", {}), ("/v1/catch-up", {"max_chars": 20_000}), ["catch-up"], {"kind": "unread"}
        ),
        Operation(
            "One message",
            ("get_edit_history", {"message_id": middle}),
            (f"/v1/messages/{middle_guid}", {}),
            ["edits", middle],
            {"kind": "message", "message": middle},
        ),
        Operation(
            "Members",
            ("get_chat_members", {"chat": small}),
            (path(small, ""), {}),
            ["members", small],
            {"kind": "members", "chat": small},
        ),
        Operation(
            "Chats with a person",
            ("search_group_chats", {"participants": [address]}),
            ("/v1/conversations", {"participant": address}),
            ["search-group", address],
            {"kind": "with", "address": address},
        ),
        Operation("Contacts", ("search_contacts", {"query": "baba"}), None, ["contacts", "baba"]),
        Operation("Calls", ("get_call_history", {}), None, ["calls"]),
        Operation(
            "Counts, busiest chat",
            None,
            (path(busiest, "/message-counts"), {"from": "2001-01-01T00:00:00Z", "to": "2200-01-01T00:00:00Z"}),
        ),
    ]
    for operation in found[1:]:
        operation.rest_ids = dict(
            db.execute(
                f"SELECT guid, ROWID FROM message WHERE ROWID IN ({','.join(map(str, operation.expected or ()))})"
            )
        )
    db.close()
    return found, {"busiest": busiest, "small": small, "rare": rare}
