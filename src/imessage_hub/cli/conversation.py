"""Messages as a conversation that a person can read. A pipe may lead to a model, so it gets the quoted transcript."""

import zlib
from collections.abc import Iterator, Sequence

from imessage_hub.cli.screen import Span, is_terminal, padded, print_entry, print_line
from imessage_hub.core import clock
from imessage_hub.core.model import Call, Chat, Message
from imessage_hub.core.text import matches_in, quoted, visible
from imessage_hub.formats import transcript

_OWNER, _OTHERS = "bold blue", ("bold green", "bold magenta", "bold cyan", "bold yellow", "bold red")
_MATCH = "bold reverse"
_WIDEST_NAME, _LONGEST_TITLE = 22, 60


def title_of(chat: Chat) -> str:
    return f"{foreign(chat.title[:_LONGEST_TITLE])} (chat {chat.id})"


def foreign(text: str) -> str:
    """Someone else's text, made safe to print."""
    return visible(text) if is_terminal() else quoted(text)


def print_heading(chat: Chat) -> None:
    if not is_terminal():
        print(transcript.chat_heading(chat))
        return
    members = ", ".join(member.label if chat.is_group else member.address for member in chat.members)
    print_line((title_of(chat), "bold"), (f"  {visible(members)}", "dim"))


def print_conversation(
    items: Sequence[Message | Call],
    *,
    marking: Sequence[str] = (),
    name_chats: bool = False,
    reaches_end: bool = False,
    focus: int | None = None,
) -> None:
    """A heading for each day, and with `name_chats` for each change of conversation too."""
    if not is_terminal():
        if items:
            print(transcript.transcript(items, headings=name_chats, last=reaches_end))
        return
    with_receipt = transcript.with_receipt(items) if reaches_end else set()
    names = [_speaker(item) for item in items]
    name_width = min(_WIDEST_NAME, max((len(name) for name, _ in names), default=0))
    id_width = max((len(str(item.id)) + 1 for item in items if isinstance(item, Message)), default=0)
    heading = None
    for item, (name, colour) in zip(items, names, strict=True):
        moment = clock.local(item.date)
        day = f"{moment:%a} {moment.day} {moment:%b %Y}" if item.date else "Undated"
        where = f" · {title_of(item.chat)}" if name_chats and isinstance(item, Message) else ""
        if (day, where) != heading:
            heading = day, where
            print_line((day, "underline"), (where, "bold"))
        number = f"#{item.id}" if isinstance(item, Message) else ""
        stamp = f"{number:>{id_width}} {moment:%H:%M} ", "reverse" if item.id == focus else "dim"
        lines = (
            _lines(item, marking, item.id in with_receipt)
            if isinstance(item, Message)
            else [[(transcript.call_words(item), "dim")]]
        )
        print_entry([stamp, (padded(name, name_width), colour)], lines)


def _speaker(item: Message | Call) -> Span:
    if isinstance(item, Call):
        return "", ""
    if item.from_me:
        return "Me", _OWNER
    # A sender id can be any word, and only the owner may appear as Me.
    name = transcript.speaker(item, lambda label: quoted(label) if label.strip().lower() == "me" else visible(label))
    return name[: 3 * _WIDEST_NAME], _OTHERS[zlib.crc32(name.encode()) % len(_OTHERS)]


def _lines(message: Message, marking: Sequence[str], receipt: bool) -> list[list[Span]]:
    lines: list[list[Span]] = [[]]
    for piece, is_said in transcript.pieces(message, receipt=receipt):
        lines[-1] += [(" ", "")] * bool(lines[-1])
        style = "" if is_said else "bold red" if piece == "[NOT DELIVERED]" else "dim"
        first, *others = piece.replace("\r\n", "\n").split("\n")
        lines[-1] += _marked(visible(first) if is_said else first, marking, style)
        lines += ([*_marked(visible(line), marking, style)] for line in others)
    return lines


def _marked(text: str, words: Sequence[str], style: str) -> Iterator[Span]:
    done = 0
    for start, end in matches_in(text, words) if words else ():
        yield text[done : max(done, start)], style
        yield text[max(done, start) : end], _MATCH
        done = end
    yield text[done:], style
