"""The tools that MCP offers, and the further ones that only this program's own commands call."""

from imessage_hub.core.grant import Grant
from imessage_hub.tools import activity, attachments, lookup, owner, reading, writing
from imessage_hub.tools.tool import Tool

READING = (
    activity.catch_up,
    lookup.list_chats,
    reading.get_recent_messages,
    reading.read_messages,
    reading.search_messages,
    reading.get_message_context,
    attachments.get_attachment_payload,
    activity.wait_for_messages,
    lookup.search_contacts,
    lookup.get_chat_members,
    lookup.search_group_chats,
    lookup.get_call_history,
    reading.get_edit_history,
)
WRITING = (writing.send_message, writing.react, writing.edit_message, writing.unsend_message)
_ALWAYS = (lookup.get_readme,)
_FOR_RESOURCES = (activity.recent_activity, activity.next_change)
_FOR_OWNER = (
    owner.pin,
    owner.addresses,
    owner.accounts,
    owner.doctor,
    owner.prompt,
    owner.waiting,
    owner.approve,
    owner.refuse,
    owner.ticket,
)

PUBLIC = {tool.name: tool for tool in (*READING, *WRITING, writing.get_send_status, *_ALWAYS)}
RELAYED = PUBLIC | {tool.name: tool for tool in (*_FOR_RESOURCES, *_FOR_OWNER)}
"""What a server does for commands that reach its owner-only socket."""


def offered_to(grant: Grant) -> list[Tool]:
    writes = (*WRITING, writing.get_send_status) if grant.send != "never" else ()
    return [*(READING if grant.read else ()), *writes, *_ALWAYS]
