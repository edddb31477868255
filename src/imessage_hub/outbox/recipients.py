"""From what a caller typed to exactly one destination, or a refusal. A part of a name is never enough."""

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
from imessage_hub.core.text import quoted, unquoted
from imessage_hub.history import lookalikes, meanings, naming
from imessage_hub.history.archive import View
from imessage_hub.history.conversations import live_row
from imessage_hub.history.meanings import Meaning
from imessage_hub.history.people import addresses_of, known_addresses, reachable_at, related_names, shared_by


class Destination(Struct):
    chat: Chat | None
    """None until the first message creates it."""
    recipients: tuple[Handle, ...]
    by_address: bool = False
    """The caller named a person, and the chat is only where they were last written to."""
    rivals: Sequence[Chat] = ()
    """Set when several conversations have these recipients. They are named only after the allowlist check."""

    def require_one(self) -> None:
        if self.rivals:
            listed = "; ".join(map(meanings.describe, self.rivals))
            raise AmbiguousConversation(f"Several conversations have these participants: {listed}. Name one by its id.")


def of_chat(chat: Chat) -> Destination:
    if not chat.members_known:
        raise DatabaseUnavailable("A member of this conversation cannot be identified, so nothing is sent to it.")
    if not chat.members:
        raise DisallowedRecipient("This conversation has no members to check against the allowlist.")
    return Destination(chat, chat.members)


def of_conversation(view: View, chat: Chat) -> Destination:
    """For a group, the row now in use. A row merged only for reading counts only if it has the same members."""
    if not chat.is_group:
        return of_chat(chat)
    firm = live_row(view, view.chats(view.directory.firm_rows(chat.id)))
    members = {member.key for member in firm.members}
    alike = [row for row in view.conversation(chat) if {member.key for member in row.members} == members]
    is_unused = len(alike) > 1 and not queries.highest_in(view.reader, [row.id for row in alike])
    return of_chat(chat if is_unused else live_row(view, alike))


def resolve(view: View, typed: str) -> Destination:
    """A chat's id or GUID, an address, a group's name, or a contact's whole name, nickname or relation."""
    chat = naming.exact_chat(view, typed)
    if chat and bare(typed)[0] != "other":
        raise UnresolvedName(
            f"{typed} could be a short number or a chat's id. Write chat:{typed} for {meanings.describe(chat)}.",
            "destination",
        )
    if chat:
        return of_conversation(view, chat)
    if ";-;" in typed or ";+;" in typed:
        raise UnknownConversation("No conversation has this id. List conversations to find it.")
    meant = _meaning(view, typed, "destination")
    if not meant.addresses:
        live = of_conversation(view, live_row(view, meant.chats))
        if meant.members not in (None, {member.key for member in live.recipients}):
            why = "The group of these people has other members now."
            raise UnresolvedName(f"{why} Name it by its id, or give participants.", "destination")
        return live
    recipient = _recipient(view, meant, "destination")
    chats = view.direct_chats([recipient.key])
    granted = view.grant.chats
    if not chats and granted is not None and recipient.key not in map(view.directory.tables.key, granted):
        raise _outside_grant()
    chat = (len(chats) > 1 and _last_used(view, chats)) or (live_row(view, chats) if chats else None)
    return Destination(chat, (recipient,), by_address=True)


def resolve_group(view: View, typed: Sequence[str]) -> Destination:
    """The one conversation with exactly these people; or, without a chat, the group to start."""
    fields = [f"participants[{place}]" for place in range(len(typed))]
    people = [_meaning(view, entry, field) for entry, field in zip(typed, fields, strict=True)]
    if group := next((field for meant, field in zip(people, fields, strict=True) if not meant.addresses), None):
        raise UnresolvedName("A participant must be a person, not a group.", group)
    # Someone who is named may be in the group under any of their addresses.
    wanted = [{meant.chosen} if meant.chosen else set(meant.addresses) for meant in people]
    if len(set().union(*wanted)) < sum(map(len, wanted)):
        raise InvalidDestination("Two participants are the same address.", "participants")
    theirs = view.chats({chat for key in wanted[0] for chat in view.directory.tables.find("member", key)})
    lives = {of_conversation(view, chat).chat for chat in theirs if meanings.has_exactly(chat, wanted)}
    chats = sorted((chat for chat in lives if chat and meanings.has_exactly(chat, wanted)), key=lambda chat: chat.id)
    if chats:
        return Destination(None, chats[0].members, rivals=chats) if len(chats) > 1 else of_chat(chats[0])
    if view.grant.chats is not None:
        raise _outside_grant()
    return Destination(None, tuple(_recipient(view, meant, field) for meant, field in zip(people, fields, strict=True)))


def _last_used(view: View, chats: list[Chat]) -> Chat | None:
    """The chat with the newest message, not counting sends that failed."""
    places = queries.positions(view.reader, [chat.id for chat in chats], 50)
    return next((row.chat for place in places for row in view.load([place[1]]) if not row.error), None)


def _outside_grant() -> UnknownConversation:
    return UnknownConversation("This client has no such conversation, and may write only to those it was granted.")


def _meaning(view: View, typed: str, field: str) -> Meaning:
    kind, spelled = bare(unquoted(typed))
    if kind != "other":
        key = canonical(spelled, view.contacts.region)
        if not is_reachable(key):
            raise _not_an_address(typed, field)
        return meanings.of_address(view, key)
    found = meanings.whole(view, typed)
    if not found and ("@" in spelled or not any(map(str.isalpha, spelled))):
        raise _not_an_address(typed, field)
    if view.contacts.problem:  # a namesake could be in the part that cannot be read
        raise UnresolvedName(f"{view.contacts.problem} Until then, use an address or a chat id.", field)
    related = related_names(view, typed)
    cards = [person for name in related for person in view.contacts.named(name)]
    if related and (len(related) > 1 or len(cards) != 1 or not reachable_at(view, cards[0])):
        names = " and ".join(map(quoted, related)) if view.grant.read else "someone"
        why = "which is not the whole name of exactly one contact with an address"
        raise UnresolvedName(
            f"For {quoted(typed)} the owner's card says {names}, {why}. Use a name or an address.", field
        )
    if not found:
        raise UnresolvedName(
            f"No contact has the whole name {quoted(typed[:80])}.{lookalikes.near(view, typed)}", field
        )
    # An old card may say only "Alex", and any member can rename a group, so first names are rivals to both.
    is_group = any(not meaning.addresses for meaning in found)
    found = meanings.distinct(
        (*found, *(meanings.by_first_or_last_name if is_group else meanings.by_first_name)(view, typed))
    )
    if len(found) > 1:
        raise UnresolvedName(f"{naming.could_be(typed, found)} Use an address or a chat id.", field)
    return found[0]


def _not_an_address(typed: str, field: str) -> InvalidDestination:
    return InvalidDestination(
        f"{quoted(typed[:80])} is not a whole phone number or email address. Write a number with its "
        "country code, such as +12025550101, and a chat's id as chat:46.",
        field,
    )


def _recipient(view: View, meant: Meaning, field: str) -> Handle:
    """Of a person's several addresses, the one where the owner last talked with them."""
    key = meant.chosen or _address_in_use(view, meant, field)
    if not is_reachable(key):
        raise _not_an_address(key, field)
    known = known_addresses(view)
    return Handle(key, key, view.directory.name_of(key) if known is None or key in known else None)


def _address_in_use(view: View, meant: Meaning, field: str) -> str:
    own = addresses_of(view, meant.person) if meant.person else meant.addresses
    shared = shared_by(view, meant.person) if meant.person and own else []
    if len(meant.addresses) == 1 and not shared:
        return meant.addresses[0]
    used = _last_used(view, [chat for chat in meant.chats if chat.members])
    key = used.members[0].key if used else meant.addresses[0] if len(meant.addresses) == 1 else None
    if key in shared or (not used and _last_used(view, view.direct_chats(shared))):
        listed = ", ".join(map(quoted, shared))
        raise UnresolvedName(
            f"{meant.words} was last written to at {listed}, which others have too. Use an address.", field
        )
    if key is None:
        raise UnresolvedName(f"{meant.words} has several addresses and no conversation yet. Use one of them.", field)
    return key
