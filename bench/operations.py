"""Each reading operation, as each interface spells it, with its right answer from plain SQL or the archive's truth."""

import sqlite3
import unicodedata
from dataclasses import dataclass, field
from itertools import islice
from urllib.parse import quote

from imessage_hub.apple.body import read_body
from imessage_hub.operations.catalog import by_name

IS_MESSAGE = "associated_message_type = 0"
# `imessage demo generate` dates the second row of a split link 1 ns after the first.
NOT_SPLIT = "(balloon_bundle_id IS NULL OR m.date - 1 IS NOT (SELECT date FROM message WHERE ROWID = m.ROWID - 1))"
COMMANDS, FLAGS = {"schedules": ["schedule", "list"]}, {"unread_only": "unread"}


@dataclass
class Operation:
    name: str
    python: tuple
    """A method of the Python client and its arguments, from which the MCP tool and the command follow."""
    rest: tuple | None = None
    chatdb: tuple | None = None
    max: tuple | None = None
    expected: list | None = None
    """Message or chat ids, in any order."""
    rest_ids: dict = field(default_factory=dict)
    tool_only: dict = field(default_factory=dict)

    @property
    def declared(self):
        return by_name()[self.python[0]]

    @property
    def tool(self):
        renamed = {one.key: one.name for one in self.declared.parameters}
        arguments = {renamed[key]: value for key, value in self.python[1].items()} | self.tool_only
        return self.declared.tool and (self.declared.tool, arguments)

    @property
    def cli(self):
        if words := COMMANDS.get(self.declared.name) or [*filter(None, [self.declared.command])]:
            for one in (one for one in self.declared.parameters if one.key in self.python[1]):
                value, flag = self.python[1][one.key], f"--{FLAGS.get(one.key, one.name).replace('_', '-')}"
                values = [] if value is True else value if isinstance(value, list) else [value]
                words = [*words, *([] if one.is_positional else [flag]), *values]
        return words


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
        return Operation(
            name,
            ("recent", {"chat": chat, "limit": 50}),
            (path(chat), {"include_attachments": 1}),
            ("thread_messages", {"chat_guid": guids[chat], "limit": 50}),
            ("get_messages", {"chat_id": f"chat{chat}", "limit": 50}),
            column(timeline, chat, 50, 0),
        )

    def search(name, query, chat=None):
        hits = (row for row, where, text in truth or () if chat in (None, where) and plain(query) in text)
        return Operation(
            name,
            ("search", {"query": query} | ({"chat": chat} if chat else {})),
            (path(chat) if chat else "/v1/messages", {"q": query, "limit": 30, "include_attachments": 1}),
            ("search", {"q": query, "limit": 30, "chat_guid": guids.get(chat)}),
            ("search", {"query": query, "limit": 30, "in_chat": chat and f"chat{chat}"}),
            [*islice(hits, 30)] if truth else None,
        )

    def narrowed(name, **filters):
        spelled = {"query": "q", "mode": "search_mode", "end": "to"}
        renamed = {spelled.get(key, key): value for key, value in filters.items()}
        return Operation(name, ("search", filters), ("/v1/messages", {**renamed, "limit": 30}))

    latest = [chat for chat, *_ in sorted(sizes, key=lambda size: -size[2])[:30]]
    always = {"from": "2001-01-01T00:00:00Z", "to": "2200-01-01T00:00:00Z"}
    question = f"Where is the {rare} dinner?"
    found = [
        Operation(
            "List 30 chats",
            ("chats", {}),
            ("/v1/conversations", {"limit": 30}),
            ("chats", {"limit": 30}),
            ("list_chats", {"limit": 30}),
            latest,
        ),
        recent("Last 50, busiest chat", busiest),
        recent("Last 50, small chat", small),
        recent("Last 50, long-quiet chat", quiet),
        Operation(
            "A deep page",
            ("recent", {"chat": busiest, "limit": 50, "before_msg_id": middle}),
            chatdb=("thread_messages", {"chat_guid": guids[busiest], "limit": 50, "before_rowid": middle}),
            expected=column(timeline, busiest, 50, depth + 1),
        ),
        Operation(
            "Read 200, by address",
            ("read", {"chat": address, "days": 365, "limit": 200}),
            ("/v1/messages", {"chat": address, "limit": 200}),
            tool_only={"format": "compact"},
        ),
        search("Search, rare word", rare),
        search("Search, common word", "dinner"),
        search("Search, no match", "qwertzuiop"),
        search("Search, one letter", "z"),
        search("Search, accents", "CAFE"),
        search("Search, common word in a small chat", "the", small),
        narrowed("Search, words by sender and date", query=f"the {rare[:4]}", mode="words", sender=address, end="2y"),
        narrowed("Search, photos from me", has="image", sender="me"),
        narrowed("Search, a common word that no photo has", query="the", has="image"),
        narrowed("Search, by relevance", query="the", order="relevance"),
        narrowed("Search, rare word with its total", query=rare, count=True),
        Operation(
            "Context",
            ("context", {"message_id": middle}),
            (f"/v1/messages/{middle_guid}/context", {}),
            max=("get_context", {"message_id": f"msg{middle}", "before": 5, "after": 5}),
        ),
        Operation(
            "One message",
            ("message", {"message_id": middle}),
            (f"/v1/messages/{middle_guid}", {}),
            ("message", {"rowid": middle}),
        ),
        Operation(
            "Members", ("members", {"chat": small}), (path(small, ""), {}), ("participants", {"chat_rowid": small})
        ),
        Operation(
            "Chats with a person",
            ("search_group", {"participants": [address]}),
            ("/v1/conversations", {"participant": address}),
            ("find_chat", {"addresses": [address]}),
            ("find_chat", {"participants": [address]}),
        ),
        Operation(
            "Unread chats",
            ("chats", {"unread_only": True}),
            ("/v1/conversations", {"unread_only": 1}),
            max=("get_unread", {"format": "summary", "since": "all"}),
        ),
        Operation("Catch-up", ("catch_up", {}), ("/v1/catch-up", {"max_chars": 20_000})),
        Operation("Contacts", ("contacts", {"query": "ba", "limit": 20}), ("/v1/contacts", {"q": "ba", "limit": 20})),
        Operation(
            "Birthdays", ("contacts", {"birthday_within_days": 30}), ("/v1/contacts", {"birthday_within_days": 30})
        ),
        Operation("Calls", ("calls", {}), ("/v1/calls", {})),
        Operation("Scheduled messages", ("schedules", {}), ("/v1/schedules", {})),
        Operation("Counts, busiest chat", ("counts", {"chat": busiest}), (path(busiest, "/message-counts"), always)),
        Operation("Find", ("find", {"query": question}), ("/v1/find", {"q": question})),
        Operation("Statistics", ("stats", {}), ("/v1/stats", {})),
        Operation("Statistics, busiest chat", ("stats", {"chat": busiest}), ("/v1/stats", {"chat": busiest})),
    ]
    if not (home / "Library/Application Support/CallHistoryDB").exists():
        found = [operation for operation in found if operation.name != "Calls"]
    for operation in found[1:]:
        operation.rest_ids = dict(
            db.execute(
                f"SELECT guid, ROWID FROM message WHERE ROWID IN ({','.join(map(str, operation.expected or ()))})"
            )
        )
    db.close()
    return found, {"busiest": busiest, "small": small, "rare": rare}
