"""From what someone typed to the chats or the person that they mean. A guess is never made."""

import re
from collections.abc import Iterable

from imessage_hub.apple import queries
from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.errors import AmbiguousConversation, BadArgument, UnknownConversation
from imessage_hub.core.model import Chat, Person
from imessage_hub.core.text import fold_name, quoted
from imessage_hub.history.archive import View
from imessage_hub.history.people import addresses_of, addresses_with, visible_people

_ROW_ID = re.compile(r"0|[1-9][0-9]{0,17}")
_ID_PREFIX = re.compile(r"\s*chat:", re.IGNORECASE)
_LISTED = 8


def find_chats(view: View, typed: str) -> list[Chat]:
    """One chat, or all the direct chats of one person."""
    if chat := exact_chat(view, typed):
        return [chat]
    chats = _only(view, typed, _meanings(view, typed, keep_chatless=False))[0]
    if not chats:
        raise _unknown(view, typed)
    return chats


def pin(view: View, names: Iterable[str]) -> tuple[str, ...]:
    """GUIDs and addresses for a grant or a rule. A name is not kept: anyone can rename a group."""
    pinned: list[str] = []
    for typed in names:
        if chat := exact_chat(view, typed):
            pinned.append(chat.guid)
        else:
            chats, addresses = _only(view, typed, _meanings(view, typed, keep_chatless=True))
            pinned += addresses or [chat.guid for chat in chats]
    return tuple(dict.fromkeys(pinned))


def find_addresses(view: View, typed: str) -> list[str]:
    """Every address of the one person that this name or address means."""
    if kind_of(typed) != "other":
        return addresses_with(view, canonical(typed, view.contacts.region))
    people = namesakes(view, typed)
    if len(people) > 1:
        listed = "; ".join(describe_person(view, person) for person in people[:_LISTED])
        raise BadArgument(f"{quoted(typed)} could be: {listed}. Use the whole name or an address.")
    if people:
        return addresses_of(view, people[0])
    key = canonical(typed, view.contacts.region)
    if view.chats(view.directory.by_member.get(key, ())):  # a sender id such as ACMEBANK
        return [key]
    raise BadArgument(f"No contact is named {quoted(typed)}.{near(view, typed)}")


def exact_chat(view: View, typed: str) -> Chat | None:
    """By row id or GUID. After `chat:` it is an id or nothing, whatever a group may have been named."""
    prefix = _ID_PREFIX.match(typed)
    if prefix:
        return by_id(view, typed[prefix.end() :])
    return _with_id(view, typed)


def by_id(view: View, reference: str) -> Chat:
    chat = _with_id(view, reference)
    if chat is None:
        raise UnknownConversation("No conversation has this id. List conversations to find it.")
    return chat


def _with_id(view: View, typed: str) -> Chat | None:
    reference = typed.strip()
    return view.chat(int(reference) if _ROW_ID.fullmatch(reference) else view.directory.by_guid.get(reference))


def direct_chats(view: View, addresses: Iterable[str]) -> list[Chat]:
    by_address = view.directory.direct_by_address
    return view.chats(sorted({chat for address in addresses for chat in by_address.get(address, ())}))


def same_conversation(view: View, chat: Chat) -> set[int]:
    """A group alone; a direct chat with all the other direct chats of its person."""
    addresses = addresses_with(view, chat.members[0].key) if chat.members and not chat.is_group else []
    return {chat.id, *(other.id for other in direct_chats(view, addresses))}


def named_groups(view: View, typed: str) -> list[Chat]:
    """By display name, or by an identifier such as `chat1234`."""
    directory = view.directory
    by_identifier = [chat for chat in view.chats(directory.by_identifier.get(typed.strip(), ())) if chat.is_group]
    groups = by_identifier or view.chats(directory.by_name.get(fold_name(typed), ()))
    # Messages keeps an empty SMS row beside a group, and shows one conversation.
    used = [chat for chat in groups if len(groups) == 1 or queries.highest_in(view.reader, [chat.id])]
    return [chat for chat in groups if chat in used or all(chat.identifier != other.identifier for other in used)]


def people_named(view: View, typed: str, *, whole: bool) -> list[Person]:
    found = view.contacts.named(typed) if whole else view.contacts.partly_named(typed)
    return [person for person in found if addresses_of(view, person)]


def is_whole_name(view: View, typed: str) -> bool:
    return bool(people_named(view, typed, whole=True) or named_groups(view, typed))


def namesakes(view: View, typed: str) -> list[Person]:
    """Those with this whole name, or else with this first or last name."""
    return people_named(view, typed, whole=True) or people_named(view, typed, whole=False)


_Meaning = tuple[list[Chat], list[str]]


def _meanings(view: View, typed: str, *, keep_chatless: bool) -> list[_Meaning]:
    def of(addresses: list[str]) -> list[_Meaning]:
        chats = direct_chats(view, addresses)
        return [(chats, addresses)] if chats or keep_chatless else []

    def of_people(*, whole: bool) -> list[_Meaning]:
        return [found for person in people_named(view, typed, whole=whole) for found in of(addresses_of(view, person))]

    key = canonical(typed, view.contacts.region)
    is_address = kind_of(typed) != "other"
    if is_address and (direct_chats(view, [key]) or "@" in key or key.startswith("+")):
        # An address means its holder, even if someone named a group after it.
        return of(addresses_with(view, key))
    named: list[_Meaning] = [([chat], []) for chat in named_groups(view, typed)]
    sender_id = of([key]) if direct_chats(view, [key]) else []
    exact = of_people(whole=True) + sender_id
    # Any member can rename a group, so its name does not outrank someone's first name.
    return named + (exact or of_people(whole=False))


def _only(view: View, typed: str, meanings: list[_Meaning]) -> _Meaning:
    distinct = list(
        {tuple(chat.guid for chat in chats) or tuple(keys): (chats, keys) for chats, keys in meanings}.values()
    )
    if len(distinct) == 1:
        return distinct[0]
    if not distinct:
        raise _unknown(view, typed)
    listed = "; ".join(describe(chats[0]) if chats else keys[0] for chats, keys in distinct[:_LISTED])
    raise AmbiguousConversation(f"{quoted(typed)} could be: {listed}. Name one by its id or address.")


def _unknown(view: View, typed: str) -> UnknownConversation:
    return UnknownConversation(f"No conversation matches {quoted(typed[:200])}.{near(view, typed)}")


def describe(chat: Chat) -> str:
    who = "group" if chat.is_group else quoted(chat.identifier)
    return f"{quoted(chat.title[:80])} (chat:{chat.id}, {who})"


def describe_person(view: View, person: Person) -> str:
    return f"{quoted(person.name)} ({', '.join(map(quoted, addresses_of(view, person)))})"


def near(view: View, typed: str) -> str:
    """A sentence that lists similar names, from what this caller may see."""
    from difflib import get_close_matches

    if not view.grant.read:
        return ""
    things: dict[str, list[int | Person]] = {}
    addresses = view.directory.direct_by_address if re.search(r"[@\d]", typed) else {}
    for name, chat_ids in (view.directory.by_name | addresses).items():
        if seen := [chat_id for chat_id in chat_ids if view.sees(chat_id)]:
            things[name] = [*seen]
    for person in visible_people(view):
        things.setdefault(fold_name(person.name), []).append(person)
    wanted = fold_name(typed)[:80]
    names = [name for name in things if wanted and wanted in name]
    initials = {word[:1] for word in wanted.split()}
    names = names or get_close_matches(wanted, [name for name in things if name[:1] in initials - {"+"}], cutoff=0.7)
    found = [thing for name in names for thing in things[name]][:_LISTED]
    listed = [
        describe_person(view, thing) if isinstance(thing, Person) else describe(view.chats([thing])[0])
        for thing in found
    ]
    if listed:
        return f" Near it: {'; '.join(listed)}."
    return f" {view.contacts.problem}" if view.contacts.problem else ""
