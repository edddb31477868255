"""Tools that list chats, people and calls."""

from itertools import product
from pathlib import Path

from imessage_hub.apple.calls import CallsUnavailable
from imessage_hub.core import clock
from imessage_hub.history import calls, conversations, naming, people
from imessage_hub.tools import params, shapes
from imessage_hub.tools.tool import Call, Param, Reply, tool


@tool(
    "imessage_list_chats",
    "List conversations, latest activity first, with members and unread counts. Not needed to read a chat by name.",
    params.limit(30, 100),
)
def list_chats(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        found = conversations.list_conversations(view, call.args["limit"])
    return Reply.json(
        [
            {
                **shapes.chat_json(entry.chat),
                "chat_id": entry.chat.id,
                "last_msg_date": entry.last_date or None,
                "last_msg_iso": clock.local_iso(entry.last_date),
                "unread_count": entry.unread,
            }
            for entry in found
        ]
    )


@tool(
    "imessage_search_group_chats",
    "Find the conversations that include all of these people.",
    Param("participants", "array", "Names, phones or emails, or parts of them", "participant", required=True),
)
def search_group_chats(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        return Reply.json(
            [shapes.chat_json(chat) for chat in conversations.with_participants(view, call.args["participants"])]
        )


@tool("imessage_get_chat_members", "Who is in a conversation, with names and addresses.", params.CHAT)
def get_chat_members(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        chats = naming.find_chats(view, call.args["chat"])
    call.audit["target"] = f"chat:{chats[0].id}"
    return Reply.json(shapes.members_json(chats))


@tool(
    "imessage_search_contacts",
    "Look up Contacts by any part of a name, organization, phone or email.",
    Param("query", "string", "Empty lists everyone", "q search", ""),
)
def search_contacts(call: Call) -> Reply:
    with call.hub.archive.reading(call.grant) as view:
        found = people.search_contacts(view, call.args["query"])
    rows = [
        {"name": person.name or "Unknown", "organization": person.organization, "phone": phone, "email": email}
        for person in found
        for phone, email in product(person.phones or [""], person.emails or [""])
    ]
    return Reply.json(rows, view.contacts.problem and f"Some contacts are left out. {view.contacts.problem}")


@tool(
    "imessage_get_call_history",
    "Phone and FaceTime calls, newest first, missed ones included.",
    Param("handle", "string", "Name, phone or email", "contact recipient phone email"),
    params.ANY_CHAT,
    Param("since", "string", "Date"),
    Param("until", "string", "Date, excluded"),
    Param("call_type", "string", "", "callType type", choices=calls.KINDS),
    params.limit(30, 100),
)
def get_call_history(call: Call) -> Reply:
    args = call.args
    after = clock.parse_moment(args["since"], "since") if args["since"] else -1
    before = clock.parse_moment(args["until"], "until") if args["until"] else clock.FOREVER
    with call.hub.archive.reading(call.grant) as view:
        addresses = {*naming.find_addresses(view, args["handle"])} if args["handle"] else set()
        addresses |= calls.members_of(view, naming.find_chats(view, args["chat"])) if args["chat"] else set()
        wanted = addresses if args["handle"] or args["chat"] else None
        try:
            found = calls.list_calls(
                view, args["limit"], addresses=wanted, after=after, before=before, kind=args["call_type"]
            )
        except CallsUnavailable as error:
            return Reply.json({"available": False, "error": error.message, "calls": []})
    return Reply.json([shapes.call_json(entry) for entry in found])


@tool(
    "imessage_get_readme", "A short guide to these tools: naming chats, the compact format, polling and safe sending."
)
def get_readme(_: Call) -> Reply:
    return Reply(Path(__file__).with_name("guide.md").read_text(encoding="utf-8"))
