"""Operations that list chats, people and calls."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated, Literal

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core import clock
from imessage_hub.core.addresses import kind_of
from imessage_hub.core.dates import parse_moment, parse_period
from imessage_hub.core.errors import InvalidDestination
from imessage_hub.core.model import Call, Chat, Conversation, Handle, Person
from imessage_hub.history import calls as call_history
from imessage_hub.history import conversations, naming, people
from imessage_hub.operations.common import AnyChat, AnyLimit, ChatName, Cursor, End, Limit, Start
from imessage_hub.operations.operation import Run, operation
from imessage_hub.operations.pages import Page, cursor_at, offset_of, page_of, position_of
from imessage_hub.operations.parameter import About

WithLast = Annotated[bool, About("Load each chat's latest message", is_internal=True)]


@operation(tool="list_chats", command="list")
def chats(
    run: Run,
    *,
    limit: Limit = 30,
    unread_only: Annotated[bool, About("Only those with unread messages")] = False,
    participant: Annotated[str | None, About("A phone or email; groups match too", example="+12025550101")] = None,
    cursor: Cursor = None,
    with_last: WithLast = True,
    whole_people: Annotated[bool, About("One entry for all of a person's chats", is_internal=True)] = True,
    tapbacks_count: Annotated[bool, About("A tapback is activity", is_internal=True)] = True,
) -> Page[Conversation]:
    """List conversations, latest activity first, with members and unread counts. Not needed to read a chat by name."""
    if participant is not None and kind_of(participant) == "other":
        raise InvalidDestination("participant must be a phone number or an email address.", "participant")
    found = conversations.list_conversations(
        run.view,
        limit + 1,
        before=position_of(run, cursor) or queries.END,
        unread_only=unread_only,
        participant=participant,
        tapbacks_count=tapbacks_count,
        whole_people=whole_people,
    )
    shown = found[:limit]
    if with_last:
        conversations.add_last_messages(run.view, shown)
    return Page(shown, cursor_at(run, (shown[-1].last_date, shown[-1].chat.id)) if len(found) > limit else None)


@operation(tool=False, command=False)
def chat(run: Run, chat: ChatName) -> Conversation:
    """One conversation. Its `chat` is the row that was used last."""
    return conversations.summarize(run.view, naming.find_chats(run.view, chat))


@operation(tool="search_group_chats")
def search_group(
    run: Run,
    participants: Annotated[Sequence[str], About("Names, phones or emails, or parts of them")],
    *,
    limit: AnyLimit = None,
    cursor: Cursor = None,
    with_last: WithLast = True,
) -> Page[Conversation]:
    """Find the conversations that include all of these people."""
    page = page_of(run, conversations.with_participants(run.view, participants), limit, cursor)
    if with_last:
        conversations.add_last_messages(run.view, page.items)
    return page


class Member(Struct):
    chat_id: int
    chat_guid: str
    chat_name: str
    handle: Handle


def members_of(chats: Sequence[Chat]) -> list[Member]:
    return [
        Member(chat.id, chat.guid, chat.display_name or chat.identifier, one) for chat in chats for one in chat.members
    ]


@operation(tool="get_chat_members")
def members(run: Run, chat: ChatName, *, limit: AnyLimit = None, cursor: Cursor = None) -> Page[Member]:
    """Who is in a conversation, with names and addresses."""
    found = naming.find_chats(run.view, chat, guess=True)
    found = [conversations.live_row(run.view, found)] if found[0].is_group else found
    run.audit["target"] = f"chat:{found[0].id}"
    return page_of(run, members_of(found), limit, cursor)


@operation(tool="search_contacts")
def contacts(
    run: Run,
    query: Annotated[str, About("Empty lists everyone", example="plumb")] = "",
    *,
    birthday_within_days: Annotated[int | None, About("Only birthdays this soon", example=30)] = None,
    limit: AnyLimit = None,
    cursor: Cursor = None,
) -> Page[Person]:
    """Look up Contacts by any part of a name, organization, phone or email, or by relation. With birthdays."""
    page = page_of(run, people.search_contacts(run.view, query, birthday_within_days), limit, cursor)
    page.items = people.with_last_talked(run.view, page.items)
    page.problem = run.view.contacts.problem
    return page


@operation(tool="get_call_history")
def calls(
    run: Run,
    *,
    handle: Annotated[str | None, About("Name, phone or email")] = None,
    chat: AnyChat = None,
    since: Annotated[str | date | None, About("A date", example="3d")] = None,
    until: Annotated[str | date | None, About("A date, excluded")] = None,
    call_type: Literal["phone", "facetime", "facetime_video", "facetime_audio", "unknown"] | None = None,
    limit: Limit = 30,
    cursor: Cursor = None,
) -> Page[Call]:
    """Phone and FaceTime calls, newest first, missed ones included."""
    view = run.view
    after = parse_moment(since, "since") if since else -1
    before = parse_moment(until, "until") if until else clock.FOREVER
    addresses = {*naming.find_addresses(view, handle, guess=True)} if handle else set()
    addresses |= call_history.members_of(view, naming.find_chats(view, chat, guess=True)) if chat else set()
    wanted, most = addresses if handle or chat else None, offset_of(run, cursor) + limit + 1
    found = call_history.list_calls(view, most, addresses=wanted, after=after, before=before, kind=call_type)
    return page_of(run, found, limit, cursor)


class Counts(Struct):
    chat: Chat
    sent: int
    received: int


@operation(lane="search", tool=False, command=False)
def counts(run: Run, chat: ChatName, *, start: Start = None, end: End = None) -> Counts:
    """How many messages were sent and received in a period."""
    found, period = naming.find_chats(run.view, chat), parse_period(start, end)
    if run.hub.has_statistics:
        return Counts(found[0], *run.hub.statistics.count([one.id for one in found], *period))
    sent, received = zip(*(conversations.count_messages(run.view, one, *period) for one in found), strict=True)
    return Counts(found[0], sum(sent), sum(received))
