"""Commands that read."""

import base64
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from imessage_hub.cli.context import ChatName, Json, MessageId, call, data, hub, print_json, print_note, print_table
from imessage_hub.core.grant import CLI
from imessage_hub.core.text import quoted, visible
from imessage_hub.tools import lookup, reading, transcript, wording
from imessage_hub.tools.tool import Reply

_EVERYTHING = 2**31


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Window:
    start: Annotated[str | None, Parameter(name="--from", help="Such as 2026-03-14, March, yesterday or 3d.")] = None
    to: Annotated[str | None, Parameter(help="A day or month is included whole.")] = None
    before_msg_id: Annotated[int | None, Parameter(help="Page back from this message.")] = None
    since_msg_id: Annotated[
        int | None,
        Parameter(
            alias=("--since-message-id", "--since-id", "--after-id", "--after-msg-id"),
            help="Only what arrived after this id.",
        ),
    ] = None
    reactions: Annotated[Literal["attach", "separate"], Parameter(help="Where tapbacks go in JSON.")] = "attach"
    include_filtered: Annotated[bool, Parameter(help="The same as --reactions separate.")] = False
    include_calls: Annotated[bool, Parameter(help="Put calls between the messages.")] = False
    with_meta: Annotated[bool, Parameter(help="Wrap the JSON, with its cursor.")] = False
    json: Json = False

    def arguments(self) -> dict[str, object]:
        return {**asdict(self), "from": self.start, "format": "json" if self.json else "compact"}


_WHOLE = Window()
Later = Annotated[int | None, Parameter(help="Page forward from this message, by date.")]


def _show(reply: Reply, *, json: bool) -> None:
    if json:
        print_json(reply)
        return
    lines = (
        line
        for line in reply.text.split("\n")
        if line != transcript.LEGEND and not line.startswith("next_since_msg_id")
    )
    print("\n".join(lines).strip())
    print_note(reply)


def _format(json: bool) -> str:
    return "json" if json else "compact"


def catch_up(*, days: int = 7, max_chars: int = 30_000, json: Json = False) -> None:
    """Unread messages, missed calls, failed sends and replies that you owe."""
    from imessage_hub.tools import activity

    _show(call(activity.catch_up, days=days, max_chars=max_chars, format=_format(json)), json=json)


def list_chats(*, limit: int = 30, json: Json = False) -> None:
    """Conversations, latest first."""
    reply = call(lookup.list_chats, limit=limit)
    if json:
        print_json(reply)
        return
    rows = [
        (
            c["chat_id"],
            (c["last_msg_iso"] or "")[:16].replace("T", " "),
            c["unread_count"] or "",
            c["name"],
            "group" if c["is_group"] else f"{c['identifier']} {c['service']}",
        )
        for c in data(reply)
    ]
    print_table(("ID", "LATEST", "UNREAD", "NAME", ""), rows, "No conversations.")


def recent(chat: ChatName, /, *, limit: int = 5, later_than_msg_id: Later = None, window: Window = _WHOLE) -> None:
    """The latest messages of a conversation."""
    _show(
        call(
            reading.get_recent_messages,
            chat=chat,
            limit=limit,
            later_than_msg_id=later_than_msg_id,
            **window.arguments(),
        ),
        json=window.json,
    )


def read(
    chat: ChatName,
    /,
    *,
    days: int | None = None,
    limit: int = _EVERYTHING,
    later_than_msg_id: Later = None,
    window: Window = _WHOLE,
) -> None:
    """A conversation over a period: --from and --to, or the last --days (14)."""
    reply = call(
        reading.read_messages,
        chat=chat,
        days=days,
        limit=limit,
        later_than_msg_id=later_than_msg_id,
        **window.arguments(),
    )
    _show(reply, json=window.json)


def search(
    query: Annotated[str, Parameter(allow_leading_hyphen=True)] = "",
    /,
    *,
    chat: ChatName | None = None,
    sender: Annotated[str | None, Parameter(help="A name, an address or me.")] = None,
    has: Literal["attachment", "image", "link", "audio"] | None = None,
    mode: Literal["contains", "words", "exact"] = "contains",
    order: Literal["recent", "relevance"] = "recent",
    limit: int = 30,
    window: Window = _WHOLE,
) -> None:
    """Search all history, ignoring case and accents."""
    from imessage_hub.tools.relay import server_or

    arguments = {
        "query": query,
        "chat": chat,
        "sender": sender,
        "has": has,
        "mode": mode,
        "order": order,
        "limit": limit,
    }
    _show(server_or(hub())(reading.search_messages, CLI, arguments | window.arguments()), json=window.json)


def context(message_id: MessageId, /, *, before: int = 5, after: int = 5, json: Json = False) -> None:
    """The messages around one, and its thread."""
    _show(
        call(reading.get_message_context, message_id=message_id, before=before, after=after, format=_format(json)),
        json=json,
    )


def edits(message_id: MessageId, /, *, json: Json = False) -> None:
    """Every version of a message."""
    reply = call(reading.get_edit_history, message_id=message_id)
    if json:
        print_json(reply)
        return
    print_table(
        ("VERSION", "TIME", "TEXT"), [(r["label"], r["timestamp"], r["text"]) for r in data(reply)["edit_history"]], ""
    )


def attachment(
    which: Annotated[str, Parameter(help="A message's id, or an attachment's path.")],
    /,
    *,
    index: Annotated[int, Parameter(help="Which of the message's attachments, from 1.")] = 1,
    page: int = 1,
    original: Annotated[bool, Parameter(help="Do not convert or shrink it.")] = False,
    output: Annotated[Path | None, Parameter(alias="-o", help="Save it to this new file.")] = None,
    json: Json = False,
) -> None:
    """Show an attachment's text, or save it."""
    from imessage_hub.tools import attachments

    place = (
        {"message_id": which}
        if which.isdigit()
        else {"path": which if which.startswith("~") else str(Path(which).absolute())}
    )
    reply = call(
        attachments.get_attachment_payload, **place, index=index, page=page, original=original, audio=output is not None
    )
    payload = data(reply)
    if output and not (reply.media or payload["base64"]):
        payload = data(call(attachments.get_attachment_payload, **place, index=index, original=True))
    payload["base64"] = payload["base64"] or (reply.media and reply.media[1])
    if output:
        with output.open("xb") as file:
            file.write(base64.b64decode(payload["base64"]))
    if json:
        print_json(payload)
    else:
        print(
            f"{quoted(payload['name'])}: {visible(payload['mime_type'])}, {wording.size_words(payload['size_bytes'])}"
        )
        words = payload.get("text") or payload["transcription"]
        print(
            f"Saved to {output}"
            if output
            else "\n".join(map(visible, words.split("\n")))
            if words
            else "Save it with --output FILE."
        )
    if not output:
        print_note(reply)


def calls(
    *,
    handle: Annotated[str | None, Parameter(alias=("--contact", "--recipient", "--phone", "--email"))] = None,
    chat: ChatName | None = None,
    since: str | None = None,
    until: str | None = None,
    call_type: Annotated[
        str | None, Parameter(alias="--type", help="phone, facetime, facetime_video or facetime_audio.")
    ] = None,
    limit: int = 30,
    json: Json = False,
) -> None:
    """Phone and FaceTime calls, newest first."""
    reply = call(
        lookup.get_call_history, handle=handle, chat=chat, since=since, until=until, call_type=call_type, limit=limit
    )
    found = data(reply)
    if json:
        print_json(reply)
    elif isinstance(found, dict):
        print(found["error"])
    else:
        rows = [
            (
                c["timestamp"],
                "missed" if c["missed"] else c["direction"],
                c["call_type"],
                wording.duration_words(c["duration_seconds"]),
                c["contact_name"] or c["handle"],
            )
            for c in found
        ]
        print_table(("TIME", "CALL", "TYPE", "LENGTH", "WITH"), rows, "No calls.")


def _listing(reply: Reply, columns: dict[str, str], empty: str, *, json: bool) -> None:
    if json:
        print_json(reply)
    else:
        print_table(list(columns), [[row[key] for key in columns.values()] for row in data(reply)], empty)
        print_note(reply)


def contacts(query: str = "", /, *, json: Json = False) -> None:
    """Look up Contacts."""
    columns = {"NAME": "name", "PHONE": "phone", "EMAIL": "email", "ORGANIZATION": "organization"}
    _listing(call(lookup.search_contacts, query=query), columns, "No contacts match.", json=json)


def members(chat: ChatName, /, *, json: Json = False) -> None:
    """Who is in a conversation."""
    columns = {"CHAT": "chat_id", "NAME": "name", "ADDRESS": "handle", "SERVICE": "service"}
    _listing(call(lookup.get_chat_members, chat=chat), columns, "No members.", json=json)


def search_group(*participants: str, json: Json = False) -> None:
    """Conversations that include all of these people."""
    _listing(
        call(lookup.search_group_chats, participants=list(participants)),
        {"ID": "rowid", "NAME": "name"},
        "No conversation has them all.",
        json=json,
    )
