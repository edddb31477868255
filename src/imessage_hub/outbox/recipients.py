"""From what a caller typed to exactly one destination, or a refusal."""

from collections.abc import Sequence

from msgspec import Struct

from imessage_hub.apple import queries
from imessage_hub.core.addresses import bare, canonical, is_reachable
from imessage_hub.core.errors import (
    AmbiguousConversation,
    DatabaseUnavailable,
    DisallowedRecipient,
    InvalidDestination,
    UnknownConversation,
    UnresolvedName,
)
from imessage_hub.core.model import Chat, Handle
from imessage_hub.core.text import quoted
from imessage_hub.history import naming
from imessage_hub.history.archive import View
from imessage_hub.history.conversations import most_recent
from imessage_hub.history.people import addresses_of, known_addresses


class Destination(Struct):
    chat: Chat | None
    """None until the first message creates it."""
    recipients: tuple[Handle, ...]
    by_address: bool = False
    """The caller named a person, and the chat is only where they were last written to."""


def of_chat(chat: Chat) -> Destination:
    if not chat.members_known:
        raise DatabaseUnavailable("A member of this conversation cannot be identified, so nothing is sent to it.")
    if not chat.members:
        raise DisallowedRecipient("This conversation has no members to check against the allowlist.")
    return Destination(chat, chat.members)


def resolve(view: View, typed: str) -> Destination:
    """A chat's id or GUID, an address, a group's name, or a contact's whole name or nickname."""
    chat = naming.exact_chat(view, typed)
    is_address = bare(typed)[0] != "other"
    if chat and is_address:
        raise UnresolvedName(
            f"{typed} could be a short number or a chat's id. Write chat:{typed} for {naming.describe(chat)}.",
            "destination",
        )
    if chat:
        return of_chat(chat)
    if ";-;" in typed or ";+;" in typed:
        raise UnknownConversation("No conversation has this id. List conversations to find it.")
    groups = [] if is_address else naming.named_groups(view, typed)
    # Any member can rename a group, so even a first name is a rival to it.
    if len(groups) == 1 and not naming.namesakes(view, typed) and not view.contacts.problem:
        return of_chat(groups[0])
    recipient = _handle(view, typed, "destination", groups)
    chats = naming.direct_chats(view, [recipient.key])
    if not chats and view.grant.chats is not None and recipient.key not in view.grant.chats:
        raise _outside_grant()
    return Destination(_working_chat(view, chats) if chats else None, (recipient,), by_address=True)


def resolve_group(view: View, typed: Sequence[str]) -> tuple[Handle, ...]:
    recipients = tuple(_handle(view, entry, f"participants[{place}]") for place, entry in enumerate(typed))
    if len({recipient.key for recipient in recipients}) < len(recipients):
        raise InvalidDestination("Two participants are the same address.", "participants")
    return recipients


def existing_group(view: View, recipients: tuple[Handle, ...]) -> Destination:
    keys = {recipient.key for recipient in recipients}
    theirs = view.chats(view.directory.by_member.get(recipients[0].key, ()))
    chats = [chat for chat in theirs if {member.key for member in chat.members} == keys]
    if len(chats) > 1:
        listed = "; ".join(map(naming.describe, chats))
        raise AmbiguousConversation(f"Several conversations have these participants: {listed}. Name one by its id.")
    if not chats and view.grant.chats is not None:
        raise _outside_grant()
    return of_chat(chats[0]) if chats else Destination(None, recipients)


def _working_chat(view: View, chats: list[Chat]) -> Chat:
    """One failed iMessage must not outweigh a history of SMS."""
    places = queries.positions(view.reader, [chat.id for chat in chats], 10) if len(chats) > 1 else []
    worked = (row.chat for row in view.load(place[1] for place in places) if not row.error)
    return next(worked, None) or most_recent(view, chats)


def _outside_grant() -> UnknownConversation:
    return UnknownConversation("This client has no such conversation, and may write only to those it was granted.")


def _handle(view: View, typed: str, field: str, groups: Sequence[Chat] = ()) -> Handle:
    kind, spelled = bare(typed)
    if kind != "other":
        key = canonical(typed, view.contacts.region)
    elif not any(map(str.isalpha, spelled)) or ("@" in spelled and not naming.people_named(view, typed, whole=True)):
        key = ""
    else:
        key = _address_by_name(view, typed, field, groups)
    if not is_reachable(key):
        raise InvalidDestination(
            f"{quoted(typed[:80])} is not a whole phone number or email address. Write a number with its "
            "country code, such as +12025550101, and a chat's id as chat:46.",
            field,
        )
    known = known_addresses(view)
    return Handle(key, key, (view.contacts.name_of(key) or None) if known is None or key in known else None)


def _address_by_name(view: View, typed: str, field: str, groups: Sequence[Chat]) -> str:
    people = naming.namesakes(view, typed) if groups else naming.people_named(view, typed, whole=True)
    if view.contacts.problem:  # a namesake could be in the part that cannot be read
        raise UnresolvedName(f"{view.contacts.problem} Until then, use an address or a chat id.", field)
    if not people and not groups:
        raise UnresolvedName(f"No contact has the whole name {quoted(typed[:80])}.{naming.near(view, typed)}", field)
    if groups or len(people) > 1:
        listed = [*map(naming.describe, groups), *(naming.describe_person(view, person) for person in people)]
        raise UnresolvedName(f"{quoted(typed)} could be: {'; '.join(listed[:8])}. Use an address or a chat id.", field)
    addresses = addresses_of(view, people[0])
    if len(addresses) == 1:
        return addresses[0]
    # A number that two cards share, such as a landline, may reach the other person.
    own = [address for address in addresses if len(view.contacts.holders(address)) <= 1]
    in_use = [
        chat for chat in naming.direct_chats(view, own) if chat.members and queries.highest_in(view.reader, [chat.id])
    ]
    if not in_use:
        described = naming.describe_person(view, people[0])
        raise UnresolvedName(f"{described} has several addresses and no conversation yet. Use one of them.", field)
    return most_recent(view, in_use).members[0].key
