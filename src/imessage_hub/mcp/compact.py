"""Results as short lines for a model. Whatever someone else chose is quoted, as in a transcript."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from imessage_hub.core import clock
from imessage_hub.core.model import Call, Conversation, Message, Person
from imessage_hub.core.text import quoted
from imessage_hub.formats import statistics, transcript, wording
from imessage_hub.history.statistics.model import Statistics
from imessage_hub.mcp import size
from imessage_hub.operations.lookup import Member
from imessage_hub.operations.pages import Messages, Page
from imessage_hub.operations.renderers import Arguments, Renderers

if TYPE_CHECKING:
    from imessage_hub.history.catchup import CatchUp, Item
    from imessage_hub.history.timeline import Context
    from imessage_hub.operations.schedules import Scheduled

compact = Renderers[str]()

_MEMBERS_NAMED = 6
_STATISTICS_TOKENS = 1500


def _lines(lines: list[str], empty: str) -> str:
    return "\n".join([transcript.LEGEND, *lines]) if lines else empty


@compact.of("read", "recent", "search", "wait")
def _messages(page: Messages, _: Arguments) -> str:
    is_polled = page.next_since_msg_id is not None and page.order != "given"
    footer = f"next_since_msg_id: {page.next_since_msg_id}" if is_polled else ""
    return transcript.document(transcript.with_calls(page.items, page.calls), last=page.reaches_end, footer=footer)


@compact.of("find")
def _found(page: Messages, _: Arguments) -> str:
    def stretch(rows: Sequence[Message]) -> str:
        hits = ", ".join(f"#{row.id}" for row in page.items if any(row.id == other.id for other in rows))
        return f"\nFound {hits} in {transcript.transcript(rows)}"

    return _lines([*map(stretch, page.around)], "No messages.")


@compact.of("context")
def _context(found: "Context", _: Arguments) -> str:
    thread = f"Thread of #{found.message.id}:\n{transcript.transcript(found.thread, headings=False)}"
    return transcript.document([*found.before, found.message, *found.after], footer=thread if found.thread else "")


@compact.of("message")
def _message(message: Message, _: Arguments) -> str:
    return transcript.document([message])


@compact.of("chats", "search_group")
def _chats(page: Page[Conversation], _: Arguments) -> str:
    return _lines([_chat_line(entry) for entry in page.items], "No conversations.")


def _chat_line(entry: Conversation) -> str:
    chat, last = entry.chat, entry.last
    who = f"{quoted(chat.title)} {quoted(chat.identifier)}" if chat.title != chat.identifier else quoted(chat.title)
    if chat.is_group:
        named = [quoted(member.label) for member in chat.members[:_MEMBERS_NAMED]]
        more = f" and {len(chat.members) - len(named)} more" if len(chat.members) > len(named) else ""
        name = f"{quoted(chat.display_name[:100])} " if chat.display_name else ""
        who = f"{name}(group) with {', '.join(named)}{more}"
    unread = f", {entry.unread} unread" if entry.unread else ""
    time = clock.local_minute(entry.last_date) or "no messages"
    said = f", #{last.id} {transcript.speaker(last)}: {transcript.content(last)}" if last else ""
    others = [str(row) for row in entry.chat_ids if row != chat.id and not chat.is_group]
    who += f" (also chat {', '.join(others)})" if others else ""
    who += " (machine)" if not chat.is_group and chat.members and chat.members[0].is_machine else ""
    return f"chat {chat.id} {who}{unread}, {time}{said}"


@compact.of("members")
def _members(page: Page[Member], _: Arguments) -> str:
    lines = [
        " ".join((f"chat {one.chat_id}", *map(quoted, filter(None, (one.handle.name, one.handle.address)))))
        for one in page.items
    ]
    return _lines(lines, "No members.")


@compact.of("contacts")
def _contacts(page: Page[Person], _: Arguments) -> str:
    def line(person: Person) -> str:
        works_at = f" of {quoted(person.organization)}" if person.organization not in ("", person.name) else ""
        addresses = ", ".join(map(quoted, (*person.phones, *person.emails)))
        details = (addresses or "no address", *wording.contact_details(person, quoted))
        return f"{quoted(person.name)}{works_at}: {'; '.join(details)}"

    return _lines([*map(line, page.items)], "No contacts match.")


@compact.of("schedules")
def _schedules(page: "Page[Scheduled]", _: Arguments) -> str:
    return _lines([one.in_words() for one in page.items], "Nothing is scheduled.")


@compact.of("cancel_schedule")
def _cancelled(one: "Scheduled", _: Arguments) -> str:
    return one.in_words()


@compact.of("calls")
def _calls(page: Page[Call], _: Arguments) -> str:
    return _lines([transcript.transcript(page.items)] if page.items else [], "No calls.")


@compact.of("catch_up")
def _catch_up(found: "CatchUp", _: Arguments) -> str:
    if found.is_empty:
        return "Nothing is waiting."
    missed, birthdays = "\n".join(wording.missed_send_lines(found)), wording.birthdays_words(found)
    return "\n\n".join(filter(None, (transcript.LEGEND, missed, *map(catch_up_item, found.items), birthdays)))


def catch_up_item(item: "Item") -> str:
    where = f" (chat {item.chat.id}{', group' * item.chat.is_group})" if item.chat else ""
    calls = item.missed_calls[-transcript.CALLS_SHOWN :]
    lines = transcript.transcript(transcript.with_calls(item.messages, calls), headings=False)
    return f"{quoted(item.title[:100])}{where}: {wording.reasons_words(item)}\n{lines}"


@compact.of("stats")
def _statistics(found: Statistics, _: Arguments) -> str:
    """Names and texts are cut shorter until it fits."""
    for most in range(statistics.NAME_BYTES, 0, -4):
        text = _statistics_text(found, most)
        if size.excess([text] * (size.MOST_TOKENS // _STATISTICS_TOKENS)) <= 1:
            break
    return text


def _statistics_text(found: Statistics, most: int) -> str:
    lines = [transcript.LEGEND, *filter(None, [found.read_as]), statistics.headline(found)]
    if found.by_month:
        for heading, counts in (statistics.periods(found) | {"By weekday": found.by_weekday}).items():
            lines.append(f"{heading}: {', '.join(f'{label} {count}' for label, count in counts.items())}")
        lines.append(f"By local hour, 0 to 23: {' '.join(map(str, found.by_hour))}")
    for heading, listed in statistics.partners(found).items():
        lines.append(f"{heading} (sent/received):")
        for one in listed:
            since = f", last {one.last_day}" * (listed is found.gone_quiet)
            lines.append(f"chat {one.chat_id} {statistics.short(one.name, most)} {one.sent}/{one.received}{since}")
    return "\n".join((*lines, *statistics.habits(found, most)))
