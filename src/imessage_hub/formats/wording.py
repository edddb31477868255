"""Words for what is not text: events, voice notes, polls, sizes and durations."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from imessage_hub.core import clock
from imessage_hub.core.model import Attachment, GroupEvent, Message, Person, Reaction
from imessage_hub.core.text import counted, quoted

if TYPE_CHECKING:
    from imessage_hub.history.catchup import CatchUp, Item

Quote = Callable[[str], str]

MORE = {
    "earlier": "There are earlier messages.",
    "later": "There are later messages.",
    "arrived": "More have arrived.",
    "ranked": "More messages match.",
}
UNREAD_FILES = "Attachments are still being read, newest first, so words inside older ones may not be found yet."
TAPBACKS = {"love": "❤️", "like": "👍", "dislike": "👎", "laugh": "haha", "emphasize": "‼️", "question": "❓"}
_EVENTS = {
    "added": "added {other}",
    "removed": "removed {other}",
    "renamed": "named the conversation {title}",
    "left": "left the conversation",
    "photo_set": "changed the group photo",
    "photo_removed": "removed the group photo",
    "background_changed": "changed the background",
    "location_started": "started sharing location with {other}",
    "location_stopped": "stopped sharing location with {other}",
    "audio_kept": "kept an audio message",
    "facetime": "started FaceTime or SharePlay",
}


def plain_quote(text: str) -> str:
    return f'"{text}"'


def tapback_symbol(reaction: Reaction) -> str:
    return reaction.emoji or TAPBACKS.get(reaction.kind, reaction.kind)


def event_words(message: Message, event: GroupEvent, quote: Quote) -> str:
    """What the message's sender did."""
    if event.kind == "number_changed":
        # The address is given because both numbers may be on one card, and so have one name.
        new = event.other if event.other and event.other.key != message.sender_key else None
        return f"changed their number to {quote(new.address)}" if new else "changed their number"
    if event.kind == "renamed" and not event.title:
        return "removed the conversation's name"
    is_with_owner = event.kind.startswith("location_") and not message.from_me
    other = quote(event.other.label) if event.other else "you" if is_with_owner else "someone"
    return _EVENTS.get(event.kind, f"event {event.kind}").format(other=other, title=quote(event.title or ""))


def duration_words(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m {rest}s" if minutes else f"{rest}s"


def size_words(size: float) -> str:
    for unit in ("B", "KB", "MB"):
        if size < 1024:
            return f"{size:.{0 if unit == 'B' else 1}f} {unit}"
        size /= 1024
    return f"{size:.1f} GB"


def voice_note(message: Message) -> Attachment | None:
    is_voice = message.is_audio or message.transcript
    return next(
        (file for file in message.attachments if file.mime_type == "audio/x-caf" or (is_voice and file.is_audio)), None
    )


def is_voice(message: Message) -> bool:
    return bool(message.is_audio or message.transcript or (message.attachments and voice_note(message)))


def lacks_file(message: Message) -> bool:
    """Its body names an attachment that has no row."""
    return not (message.attachments or message.balloon) and any(part.attachment_guid for part in message.parts or ())


def descriptions(message: Message, quote: Quote) -> list[str]:
    """What stands in for a text, or follows it, each in brackets."""
    if message.unsent_at:
        return ["[message unsent]"]
    found = [event_words(message, message.event, quote)] if message.event else []
    if is_voice(message):
        file = voice_note(message)
        length = f", {duration_words(file.duration)}" if file and file.duration is not None else ""
        found.append(f"voice note{length}" + (f": {quote(message.transcript)}" if message.transcript else ""))
    if poll := message.poll:
        options = (
            f"{quote(option.text)} ({', '.join(map(quote, option.voters)) or 'no votes'})" for option in poll.options
        )
        found.append(f"poll{' ' + quote(poll.title) if poll.title else ''}: {'; '.join(options)}")
    if vote := message.vote:
        choices = f" for {', '.join(map(quote, vote.choices))}" if vote.choices else ""
        found.append(f"voted{choices}" if vote.choices or vote.option_ids else "withdrew a vote")
    if app := message.app:
        found.append(" ".join(("app", *map(quote, (app.app_name or "unknown", *app.lines())))))
    if message.damaged:
        found.append("part of this message is damaged")
    return [f"[{words}]" for words in found]


def contact_details(person: Person, quote: Quote) -> list[str]:
    """What a card says besides its phones and emails."""
    details = [f"birthday {person.birthday.lstrip('-')}"] if person.birthday else []
    for kind, entries in (("date", person.dates), ("address", person.postal_addresses), ("relation", person.relations)):
        details += [f"{kind} {quote(f'{one.label}: {one.value}' if one.label else one.value)}" for one in entries]
    return details + ([f"last talked {clock.local(person.last_talked):%Y-%m-%d}"] if person.last_talked else [])


def missed_send_lines(found: "CatchUp") -> list[str]:
    earlier = f"NOT SENT: {counted(found.more_missed_sends, 'earlier scheduled message')}, not shown."
    return [earlier] * bool(found.more_missed_sends) + [
        f"NOT SENT: scheduled message {one.schedule_id} to {quoted(one.to)}, "
        f"due {clock.local_minute(one.due)}: {one.reason}"
        for one in found.missed_sends
    ]


def birthdays_words(found: "CatchUp") -> str:
    """Empty when there are none."""
    days = ("today", "tomorrow", "in 2 days")
    named = [f"{quoted(one.name)} {days[one.in_days]} ({one.date})" for one in found.birthdays]
    named += [f"{found.more_birthdays} not shown"] if found.more_birthdays else []
    return f"Birthdays: {', '.join(named)}" if named else ""


def reasons_words(item: "Item") -> str:
    """Why someone is in a catch-up."""
    words = {
        "failed_send": counted(len(item.failed), "failed send"),
        "missed_call": counted(len(item.missed_calls), "missed call"),
        "owes_reply": "awaits your reply",
        "unread": f"{len(item.unread)} unread",
    }
    hidden = f"; {item.more_messages} more not shown" if item.more_messages else ""
    return ", ".join(words[reason] for reason in item.reasons) + hidden
