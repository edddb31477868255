"""One message as one line of HTML: its opening, its sender, what it holds, and its time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache
from urllib.parse import quote

from imessage_hub.core import clock
from imessage_hub.core.model import Attachment, Link, Message, Poll
from imessage_hub.formats import drawing, wording
from imessage_hub.formats.html import files
from imessage_hub.formats.html.text import escaped, label, outward, rich
from imessage_hub.history.exporting.style import Copy, Line

CopyOf = Callable[[Attachment], Copy | None]


def opening(message: Message, *, is_deed: bool = False) -> tuple[str, str]:
    """The start of the line's tag, which is equal throughout a run of bubbles, and the sender's name.

    A deed is a row without a bubble, as in `drawing.deed`.
    """
    service = message.service or "iMessage"
    classes = "m" + (" deed" if is_deed else " me" * message.from_me) + " sms" * (service != "iMessage")
    start = f'<div class="{classes}"' + (f' data-s="{escaped(service)}"' if service != "iMessage" else "")
    if message.from_me:
        return start, ""
    handle = message.handle
    if handle is None:
        return start, "<b>Unknown</b>" * (not is_deed)
    name = drawing.speaker(message)
    known = f' data-n="{escaped(handle.name)}"' if handle.name and handle.name != name else ""
    hidden = " hidden" * (is_deed or not message.chat.is_group)
    return f'{start} data-a="{escaped(handle.address)}"', f"<b{known}{hidden}>{escaped(name)}</b>"


@lru_cache(8192)
def _heading(day: date | None) -> bytes:
    return (f"<h2>{day:%A}, {day.day} {day:%B %Y}</h2>\n" if day else "<h2>Undated</h2>\n").encode()


def with_headings(lines: Iterable[Line]) -> Iterator[bytes]:
    """A heading begins each day and a rule each run, so a line itself never depends on its neighbours."""
    end, run = "", b"?"
    for stamp, line in lines:
        if stamp >= end:
            day, end = drawing.day_and_end(stamp)
            yield _heading(day)
            run = line[: line.find(b' id="') + 5]
        elif not line.startswith(run):
            run = line[: line.find(b' id="') + 5]
            yield b"<hr>\n"
        yield line


class Bubbles:
    """`is_served` is for the console, where anchors are row ids and a server keeps files from running."""

    def __init__(self, copy_of: CopyOf, marking: Sequence[str] = (), *, is_served: bool) -> None:
        self._copy_of, self._marking, self._is_served = copy_of, marking, is_served

    def line(self, message: Message, attributes: str, time: str) -> str:
        deed = drawing.deed(message, label)
        start, name = opening(message, is_deed=deed is not None)
        who = "You" if message.from_me else drawing.speaker(message)
        said = f"<small>{label(who)} {deed}</small>" if deed else ""
        tapbacks = self._tapbacks(message)
        held = said + "".join(self._contents(message, tapbacks)) or '<p class="aside">Empty message</p>'
        stack = f"{self._reply(message)}{held}{_listed(''.join(tapbacks.values()))}{self._remarks(message)}"
        return f"{start} {attributes}>{name}<div>{stack}</div><time>{time}</time></div>\n"

    def _rich(self, text: str) -> str:
        return rich(text, self._marking)

    def _reply(self, message: Message) -> str:
        if message.thread_root:
            guid, row, words = message.thread_root, message.thread_root_id, "Reply to"
        elif message.target_guid and not (message.reaction or message.vote):
            guid, row, words = message.target_guid, message.target_id, "On"
        else:
            return ""
        answers = message.answers
        shown = label(answers) if answers else f"{words} {'an earlier' if row else 'a deleted'} message"
        anchor = f"m{row}" if self._is_served else quote(drawing.token(guid))
        href = f' href="#{anchor}"' if row or not self._is_served else ""
        return f'<a class="reply"{href}>{shown}</a>'

    def _contents(self, message: Message, tapbacks: dict[int | None, str]) -> Iterator[str]:
        """Takes out of `tapbacks` those that it places on a part."""
        if message.subject:
            yield f"<p><strong>{self._rich(message.subject)}</strong></p>"
        link = message.shown_link
        for part, item in drawing.contents(message):
            if not isinstance(item, str):
                yield files.figure(item, message, self._copy_of(item), self._marking, is_served=self._is_served)
            elif not message.reaction:
                yield f"<p>{rich(item, self._marking, message)}</p>"
            yield _listed(tapbacks.pop(part, ""))
        if wording.lacks_file(message):
            yield '<div class="card absent">An attachment<small>Not on this Mac</small></div>'
        if wording.is_voice(message) and not wording.voice_note(message):
            yield '<div class="card absent">Voice note<small>No longer kept</small></div>'
        if message.transcript:
            yield f'<p class="aside">“{self._rich(message.transcript)}”</p>'
        if message.translation:
            yield f'<p class="aside"><small>Translated</small>{self._rich(message.translation)}</p>'
        if message.poll:
            yield _poll(message.poll)
        if app := message.app:
            lines = "".join(f"<div>{self._rich(line)}</div>" for line in app.lines())
            opens = outward(app.url)
            name = label(app.app_name or "App")
            yield f'<div class="card">{lines}<small>{f"{opens}{name}</a>" if opens else name}</small></div>'
        if link:
            yield self._link(message, link)

    def _picture(self, candidates: Iterable[Attachment]) -> str:
        for file in candidates:
            if (copy := self._copy_of(file)) and not files.is_page(file, copy):
                source = escaped(copy.playable or copy.original)
                return f'<img src="{source}" alt="{escaped(file.description or "")}" loading="lazy">'
        return ""

    def _link(self, message: Message, link: Link) -> str:
        url = link.url or link.original_url
        words = "".join(
            f"<small>{label(line)}</small>" if number else f"<strong>{label(line)}</strong>"
            for number, line in enumerate(drawing.link_words(link))
        )
        picture = self._picture(drawing.preview_pictures(message))
        inside = f'{picture}{words}<small class="url">{label(url or "Link")}</small>'
        opens = outward(url)
        return f'<aside class="card">{f"{opens}{inside}</a>" if opens else inside}</aside>'

    def _tapbacks(self, message: Message) -> dict[int | None, str]:
        by_part: dict[int | None, str] = {}
        for row, symbol, part in drawing.tapbacks(message):
            item = f"<li>{self._picture(row.attachments) or label(symbol)} {label(drawing.speaker(row))}</li>"
            by_part[part] = by_part.get(part, "") + item
        return by_part

    def _remarks(self, message: Message) -> str:
        found = ""
        if message.edited_at:
            earlier = "".join(f'<p class="aside">{self._rich(one.text)}</p>' for one in message.revisions[:-1])
            found = f"<details><summary>Edited</summary>{earlier}</details>" if earlier else "<small>Edited</small>"
        if states := " · ".join(label(state[0].upper() + state[1:]) for state in drawing.states(message)):
            found += f"<small>{states}</small>"
        if message.from_me and message.error:
            found += '<small class="failed">Not Delivered</small>'
        return found and f"<footer>{found}</footer>"


def conversation(
    messages: Sequence[Message], copy_of: CopyOf, *, focus: int | None = None, marking: Sequence[str] = ()
) -> str:
    """A stretch of messages, oldest first, for a page of the console that has `conversation.css`.

    Copies hold ready URLs, whose server must not let a file run as a page.
    """
    bubbles, days = Bubbles(copy_of, marking, is_served=True), clock.Days()
    lines = []
    for message in messages:
        stamp, time = clock.utc_and_time(message.date, days)
        attributes = f'id="m{message.id}"' + ' aria-current="true"' * (message.id == focus)
        lines.append((stamp, bubbles.line(message, attributes, time).encode()))
    return f'<div class="conversation">\n{b"".join(with_headings(lines)).decode()}</div>'


def _listed(tapbacks: str) -> str:
    return tapbacks and f'<ul class="taps">{tapbacks}</ul>'


def _poll(poll: Poll) -> str:
    most = max((len(option.voters) for option in poll.options), default=0) or 1
    options = "".join(
        f'<div class="option">{label(option.text)}<progress max="{most}" value="{len(option.voters)}"></progress>'
        f"<small>{', '.join(map(label, option.voters)) or 'No votes'}</small></div>"
        for option in poll.options
    )
    return f'<div class="card poll"><strong>{label(poll.title or "Poll")}</strong>{options}</div>'
