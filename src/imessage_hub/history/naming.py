"""From what someone typed to the conversation or the person that they mean.

Reading takes one clear match, and says which. Nothing else guesses.
"""

import re
from collections.abc import Iterable, Sequence

from imessage_hub.core.addresses import canonical, kind_of
from imessage_hub.core.errors import AmbiguousConversation, BadArgument, UnknownConversation
from imessage_hub.core.model import Chat
from imessage_hub.core.text import fold, quoted, unquoted
from imessage_hub.history import lookalikes, meanings
from imessage_hub.history.archive import View
from imessage_hub.history.conversations import live_row
from imessage_hub.history.meanings import Meaning
from imessage_hub.history.people import addresses_of

_ROW_ID = re.compile(r"0|[1-9][0-9]{0,17}")
_ID_PREFIX = re.compile(r"\s*chat:(?! [^0-9;]*$)", re.IGNORECASE)
_LISTED = 8


def find_chats(view: View, typed: str, *, guess: bool = False) -> list[Chat]:
    """The rows of one conversation, or the one row that a direct chat's id names."""
    candidates, is_whole = _candidates(view, typed, guess=guess)
    meant = _only(view, typed, [meaning for meaning in candidates if meaning.chats], candidates)
    _tell(view, typed, meant, is_whole=is_whole)
    return meant.chats


def find_addresses(view: View, typed: str, *, guess: bool = False) -> list[str]:
    """Every address of the one person that this name or address means."""
    if kind_of(typed) != "other":
        return meanings.of_address(view, canonical(typed, view.contacts.region)).addresses
    whole = [meaning for meaning in meanings.whole(view, typed) if meaning.addresses]
    people = whole or meanings.by_first_or_last_name(view, typed)
    people = people or [meaning for meaning in (lookalikes.closest(view, typed) if guess else ()) if meaning.addresses]
    if len(people) > 1:
        raise BadArgument(f"{could_be(typed, people)} Use the whole name or an address.")
    if not people:
        raise BadArgument(f"No contact is named {quoted(typed[:200])}.{lookalikes.near(view, typed)}")
    _tell(view, typed, people[0], is_whole=bool(whole))
    return people[0].addresses


def pin(view: View, names: Iterable[str]) -> tuple[str, ...]:
    """GUIDs and addresses for a grant or a rule. A name is not kept: anyone can rename a group."""
    pinned: list[str] = []
    for typed in names:
        candidates, is_whole = _candidates(view, typed, guess=False)
        by_id_or_address = exact_chat(view, typed) or kind_of(typed) != "other"
        rivals = meanings.by_first_name(view, typed) if is_whole and not by_id_or_address else []
        meant = _only(view, typed, meanings.distinct((*candidates, *rivals)), [])
        addresses = addresses_of(view, meant.person) if meant.person else meant.addresses
        if meant.person and not addresses:
            raise BadArgument(f"{meant.words} has only an address that someone else has too. Name that address itself.")
        pinned += addresses or [(exact_chat(view, typed) or live_row(view, meant.chats)).guid]
    return tuple(dict.fromkeys(pinned))


def pins_in_words(view: View, pins: Sequence[str], *, is_grant: bool = True) -> list[str]:
    """Whom a grant or a rule covers today, by name. A rule follows all the rows of a group."""
    people: dict[str, list[str]] = {}
    for pin in pins:
        if chat := view.chat(view.directory.row_with_guid(pin)):
            members = (member.label if chat.is_group else member.address for member in chat.members)
            people.setdefault(f"group {chat.title}" if chat.is_group else chat.title, []).extend(members)
            apart = {*view.directory.conversation(chat.id)} - view.directory.pinned_rows(pins)
            if chat.is_group and is_grant:
                people[f"group {chat.title}"] += [f"but not its other row chat:{row}" for row in sorted(apart)]
        else:
            key = view.directory.tables.key(pin)
            people.setdefault(view.directory.name_of(key) or pin, []).append(pin)
    listed = {name: ", ".join(dict.fromkeys(details)) for name, details in people.items()}
    return [name if details == name else f"{name} ({details})" for name, details in listed.items()]


def exact_chat(view: View, typed: str) -> Chat | None:
    """By row id or GUID. After `chat:` it is an id or nothing, whatever a group may have been named."""
    prefix = _ID_PREFIX.match(typed)
    return by_id(view, typed[prefix.end() :]) if prefix else _with_id(view, typed)


def by_id(view: View, reference: str) -> Chat:
    chat = _with_id(view, reference)
    if chat is None:
        raise UnknownConversation("No conversation has this id. List conversations to find it.")
    return chat


def _with_id(view: View, typed: str) -> Chat | None:
    reference = typed.strip()
    if _ROW_ID.fullmatch(reference):
        return view.chat(int(reference))
    may_be_guid = ";" in reference or kind_of(reference) == "other"
    return view.chat(view.directory.row_with_guid(reference)) if may_be_guid else None


def could_be(typed: str, candidates: list[Meaning]) -> str:
    more = f"; and {len(candidates) - _LISTED} more" if len(candidates) > _LISTED else ""
    return f"{quoted(typed[:200])} could be: {'; '.join(meaning.words for meaning in candidates[:_LISTED])}{more}."


def _candidates(view: View, typed: str, *, guess: bool) -> tuple[list[Meaning], bool]:
    """What the text could mean, and whether it was a whole name, an address or an id."""
    if chat := exact_chat(view, typed):
        return [meanings.of_chat(view, chat)], True
    key = canonical(unquoted(typed), view.contacts.region)
    if kind_of(key) != "other" and (view.direct_chats([key]) or "@" in key or key.startswith("+")):
        return [meanings.of_address(view, key)], True  # even if someone named a group after it
    whole = meanings.whole(view, typed)
    if any(meaning.addresses and meaning.chats for meaning in whole):
        return whole, True
    # Any member can rename a group, so its name does not outrank someone's first name.
    found = meanings.distinct((*whole, *meanings.by_first_or_last_name(view, typed)))
    if not found and guess:
        found = meanings.by_members_first_names(view, typed) or lookalikes.closest(view, typed)
    return found, any(meaning.chats for meaning in whole) or len(found) == len(whole) > 0


def _only(view: View, typed: str, candidates: list[Meaning], chatless: list[Meaning]) -> Meaning:
    if len(candidates) > 1:
        raise AmbiguousConversation(f"{could_be(typed, candidates)} Name one by its id or address.")
    if candidates:
        return candidates[0]
    if len(chatless) == 1 and chatless[0].person:
        raise UnknownConversation(f"No conversation matches {quoted(typed[:200])}: {chatless[0].words} has none.")
    raise UnknownConversation(f"No conversation matches {quoted(typed[:200])}.{lookalikes.near(view, typed)}")


def _tell(view: View, typed: str, meant: Meaning, *, is_whole: bool) -> None:
    """Notes whom an inexact name or a relation was taken for, so that the answer can say so."""
    by_relation = meant.person and not any(fold(name) in fold(typed) for name in meant.person.aliases)
    if not is_whole or by_relation:
        view.readings.append(f"{quoted(typed[:200])} was read as {meant.words}.")
