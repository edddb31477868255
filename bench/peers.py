"""Times the peers in-process. Runs in their own environment: `python -m bench.peers CHAT_DB JOBS_JSON`."""

import json
import sys
import types

from bench.rig import timed

# Its media helpers need libraries that reading does not, and one of them builds only on a Mac.
sys.modules["imageio_ffmpeg"] = types.ModuleType("imageio_ffmpeg")

import imessage_chatdb  # noqa: E402
from imessage_max.tools import find_chat, get_context, get_messages, get_unread, list_chats, search  # noqa: E402

path, jobs = sys.argv[1], json.loads(sys.argv[2])
chatdb = imessage_chatdb.open(path)


def calls(kind, query=None, chat=None, guid=None, message=None, address=None):
    within = chat and f"chat{chat}"
    return {
        "list": (lambda: chatdb.chats(limit=30), lambda: list_chats.list_chats_impl(limit=30, db_path=path)),
        "recent": (
            lambda: chatdb.thread_messages(guid, limit=50, before_rowid=message),
            None if message else lambda: get_messages.get_messages_impl(within, limit=50, db_path=path),
        ),
        "search": (
            lambda: chatdb.search(query, limit=30, chat_guid=guid),
            lambda: search.search_impl(query, in_chat=within, limit=30, db_path=path),
        ),
        "context": (None, lambda: get_context.get_context_impl(f"msg{message}", before=5, after=5, db_path=path)),
        "unread": (None, lambda: get_unread.get_unread_impl(db_path=path)),
        "members": (lambda: chatdb.participants(chat), None),
        "with": (lambda: chatdb.find_chat([address]), lambda: find_chat.find_chat_impl([address], db_path=path)),
        "message": (lambda: chatdb.message(message), None),
    }[kind]


def measure(call):
    (median, _), answer = timed(call, rounds=30, budget=2)
    assert not (isinstance(answer, dict) and "error" in answer), answer
    found = (
        answer.get("results", answer.get("messages", answer.get("chats", [0]))) if isinstance(answer, dict) else answer
    )
    return {
        "ms": median,
        "count": len(found) if isinstance(found, list) else 1,
        "characters": len(json.dumps(answer, default=str, ensure_ascii=False, separators=(",", ":"))),
    }


print(json.dumps({name: [call and measure(call) for call in calls(**job)] for name, job in jobs.items()}))
