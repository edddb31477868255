"""The export's pages: no script, and nothing from the network."""

import re
from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from urllib.parse import quote, unquote

from imessage_hub.core import clock
from imessage_hub.core.model import Attachment, Chat, Handle, Message
from imessage_hub.formats import drawing
from imessage_hub.formats.drawing import is_plain, token
from imessage_hub.formats.html import merging
from imessage_hub.formats.html.bubbles import Bubbles, opening, with_headings
from imessage_hub.formats.html.text import escaped, label, rich, unescaped
from imessage_hub.history.exporting.style import Copy, Line, Listed, Stretch

# Some browsers give a page from disk no origin, so `file:` stands beside 'self'.
_POLICY = (
    "default-src 'none'; style-src 'self' file:; img-src 'self' file:; media-src 'self' file:; "
    "base-uri 'none'; form-action 'none'"
)
_MESSAGE = re.compile(rb'<div class="m[^>]* id="([^"]*)" data-t="([^"]*)">')
_FRAME = (b"<hr>", b"<h2>", b"<!doctype html>", b"<header>", b"<main ", b"</main>", b"<nav>")
_SENDER = re.compile(rb'<div [^>]* data-a="([^"]*)"[^>]*><b(?: data-n="([^"]*)")?(?: hidden)?>([^<]*)</b>')
_MEMBER = re.compile(rb'<span data-a="([^"]*)" data-n="([^"]*)">')
_DELETED = b'<small class="gone">Since deleted</small></div>\n'


class Html:
    suffix = ".html"

    def __init__(self) -> None:
        self._days: clock.Days = {}
        self._openings: dict[tuple[int, Handle | None, str | None, bool], tuple[str, str]] = {}

    def line(self, message: Message, copies: Mapping[str, Copy]) -> Line:
        stamp, time = clock.utc_and_time(message.date, self._days)
        text = message.text
        if not (text and is_plain(message)):
            bubbles = Bubbles(lambda file: _urls(file, copies), is_served=False)
            return stamp, bubbles.line(message, f'id="{token(message.guid)}" data-t="{stamp}"', time).encode()
        key = (message.chat.id, message.handle, message.service, message.from_me)
        start, name = self._openings.get(key) or self._openings.setdefault(key, opening(message))
        text = rich(text, ())
        return stamp, (
            f'{start} id="{token(message.guid)}" data-t="{stamp}">{name}<p>{text}</p><time>{time}</time></div>\n'
        ).encode()

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        if (found := _MESSAGE.match(line)) and line.rstrip().endswith(b"</div>"):
            return drawing.saved_stamp(found[2]), unquote(found[1].decode())
        if line.strip() and not line.startswith(_FRAME):
            raise ValueError("No export wrote this line.")
        return None

    def as_deleted(self, line: bytes) -> bytes:
        line = line.rstrip() + b"\n"
        return line if line.endswith(_DELETED) else line.removesuffix(b"</div>\n") + _DELETED

    def merged(self, saved: bytes, current: bytes) -> bytes:
        return merging.merged(saved, current)

    def names_in(self, line: bytes) -> Mapping[str, str]:
        sender = _SENDER.match(line)
        pairs = [(sender[1], sender[2] or sender[3])] if sender else _MEMBER.findall(line)
        return {unescaped(address): unescaped(name) for address, name in pairs if name not in (address, b"")}

    def heading(self, chat: Chat) -> bytes:
        members = ", ".join(
            f'<span data-a="{escaped(one.address)}" data-n="{escaped(one.name or "")}">'
            f"{label(one.name) + ' ' if one.name and chat.is_group else ''}{label(one.address)}</span>"
            for one in chat.members
        )
        return _top(chat.title, members, "../").encode()

    def body(self, lines: Iterable[Line]) -> Iterable[bytes]:
        return with_headings(lines)

    def page(self, chat: Chat, number: int, lines: Sequence[Line], *, is_last: bool) -> bytes:
        earlier = f'<a href="{number - 1}.html#end" rel="prev">‹ Earlier</a>' if number > 1 else "<span></span>"
        later = "<span></span>" if is_last else f'<a href="{number + 1}.html" rel="next">Later ›</a>'
        links = f'{earlier}<a href="../index.html">Conversations</a><a href="index.html">Periods</a>{later}'
        start = f'<nav>{links}</nav>\n<main class="conversation">\n'.encode()
        return b"".join((self.heading(chat), start, *with_headings(lines), b'</main><div id="end"></div>\n'))

    def periods(self, listed: Listed) -> bytes:
        rows = "".join(
            f'<li><a href="{number}.html"><div><strong>{_dates([page])}</strong>'
            f"<small>{_count([page])}</small></div></a></li>\n"
            for number, page in enumerate(listed.pages, 1)
        )
        top = _top(listed.title, _count(listed.pages), "../")
        return f'{top}<nav><a href="../index.html">‹ Conversations</a></nav>\n{_list(rows)}'.encode()

    def front(self, conversations: Sequence[Listed]) -> Mapping[str, bytes]:
        shown = sorted((one for one in conversations if one.pages), key=lambda one: one.pages[-1].last, reverse=True)
        rows = "".join(
            f'<li><a href="{quote(one.folder)}/{len(one.pages)}.html#end">'
            f'<span class="face{" group" * one.is_group}" aria-hidden="true">'
            f"{escaped(drawing.initials(one.title))}</span><div><strong>{label(one.title)}</strong>"
            f"<small>{'Group · ' * one.is_group}{_count(one.pages)} · {_dates(one.pages)}</small></div></a></li>\n"
            for one in shown
        )
        total = _count([page for one in shown for page in one.pages])
        top = _top("Messages", f"{total} in {len(shown):,} conversation{'s' * (len(shown) != 1)}", "")
        sheets = (files(__package__).joinpath(name).read_bytes() for name in ("frame.css", "conversation.css"))
        return {"index.html": (top + _list(rows)).encode(), "style.css": b"\n".join(sheets)}


def _urls(file: Attachment, copies: Mapping[str, Copy]) -> Copy | None:
    copy = copies.get(file.guid)
    return copy and Copy(_url(copy.original), copy.playable and _url(copy.playable), copy.film and _url(copy.film))


def _url(path: str) -> str:
    return f"../{quote(path)}"


def _top(title: str, subtitle: str, root: str) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta http-equiv="x-dns-prefetch-control" content="off"><meta name="referrer" content="no-referrer">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escaped(drawing.OVERRIDES.sub("", title))}</title><link rel="stylesheet" href="{root}style.css">\n'
        f"<header><h1>{label(title)}</h1><small>{subtitle}</small></header>\n"
    )


def _list(rows: str) -> str:
    return f'<main><ul class="list">\n{rows}</ul></main>\n'


def _count(pages: Sequence[Stretch]) -> str:
    count = sum(page.messages for page in pages)
    return f"{count:,} message{'s' * (count != 1)}"


def _dates(pages: Sequence[Stretch]) -> str:
    days = sorted({drawing.day_of(stamp) for page in pages for stamp in (page.first, page.last) if stamp})
    ends = (f"{day.day}\xa0{day:%b}\xa0{day.year}" for day in (*days[:1], *days[-1:]))
    return " – ".join(dict.fromkeys(ends)) or "Undated"
