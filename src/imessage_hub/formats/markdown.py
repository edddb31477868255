"""An export that reads well as text and rendered: one list item for each message.

Foreign text has its brackets escaped, so ` [` and ` ![` only ever begin a file or a link preview of ours.
"""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote, unquote

from imessage_hub.core import clock
from imessage_hub.core.model import Attachment, Chat, Message
from imessage_hub.core.text import unquoted
from imessage_hub.formats import drawing, wording
from imessage_hub.history.exporting.style import Copy, Line

_MARK = re.compile(rb" <!-- (\S*) (\S*) -->\s*$")
_DELETED = b" *(since deleted)*"
_SUSPECT = re.compile(r"[\\`*\[\]<&_~$]")
# Strikethrough and mathematics cannot close after a space, and an underscore within a word does nothing.
_MARKUP = re.compile(r"[\\`*\[\]]|<(?!3?(?: |$))|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|(?<! )~|(?<=[^ ])\$")
_BREAK = re.compile("\r\n|[\n\r\v\f\x85\u2028\u2029]")
_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")
_PIECE = re.compile(r" !?\[((?:\\.|[^\\\]])*)\](?:\(([^ )]*)\))?")
_MEMBER = re.compile(r"\*\*((?:\\.|[^\\*])+)\*\* \(((?:\\.|[^\\*])*)\)(?=, \*\*|$)")
_QUOTED = r'"(?:\\.|[^"\\])*"'
_FIRST_RELEASE = re.compile(r'- \S* \*\*(?:"(?:\\.|[^\\*])*"|Me|Unknown)\*\* \\#\d+: ')


def _inert(text: str) -> str:
    """A stranger's words must not become a link, an image, HTML or formatting."""
    if text.isprintable():
        return _MARKUP.sub(r"\\\g<0>", text) if _SUSPECT.search(text) else text
    text = _CONTROL.sub("\ufffd", drawing.OVERRIDES.sub("", text))
    return _BREAK.sub("<br>", _MARKUP.sub(r"\\\g<0>", text))


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _said(text: str) -> str:
    return f"“{_inert(text)}”"


class Markdown:
    suffix = ".md"

    def __init__(self) -> None:
        self._days: clock.Days = {}

    def line(self, message: Message, copies: Mapping[str, Copy]) -> Line:
        stamp, time = clock.utc_and_time(message.date, self._days)
        if message.text and message.service == "iMessage" and drawing.is_plain(message):
            said = _inert(message.text)
        else:
            said = " ".join(_pieces(message, copies)) or "*(empty)*"
        who = _inert(drawing.speaker(message).strip())
        return stamp, f"- {time} **{who}:** {said} <!-- {stamp} {drawing.token(message.guid)} -->\n".encode()

    def recognise(self, line: bytes) -> tuple[str, str] | None:
        if line.startswith(b"- ") and (mark := _MARK.match(line, max(line.rfind(b" <!-- "), 0))):
            return drawing.saved_stamp(mark[1]), unquote(mark[2].decode())
        if line.strip() and not line.startswith((b"#", b"> With ")):
            raise ValueError("No export wrote this line.")
        return None

    def as_deleted(self, line: bytes) -> bytes:
        said, opening, mark = line.rpartition(b" <!-- ")
        return said.removesuffix(_DELETED) + _DELETED + opening + mark

    def merged(self, saved: bytes, current: bytes) -> bytes:
        old = saved.decode(errors="replace").rpartition(" <!-- ")[0]
        said, opening, mark = current.decode().rpartition(" <!-- ")
        if _FIRST_RELEASE.match(old):
            old += _first_release_preview(old)
        now = list(_PIECE.finditer(said))
        targets = {piece[2] for piece in now}
        preview = next((piece for piece in now if piece[1].startswith("Link: ")), None)
        for piece in _PIECE.finditer(old):
            if piece[1].startswith("Link: "):
                if preview is None:
                    said += piece[0]
                elif _is_bare(preview) and not _is_bare(piece):
                    said = said.replace(preview[0], piece[0], 1)
            elif piece[2] and piece[2] not in targets:
                gap = f" [{piece[1]}, not copied]"
                said = said.replace(gap, piece[0], 1) if gap in said else said + piece[0]
        return (said + opening + mark).encode()

    def names_in(self, line: bytes) -> Mapping[str, str]:
        if line.startswith(b"> With "):
            members = _MEMBER.findall(line.decode(errors="replace").rstrip())
            return {_unescaped(address): _unescaped(name) for name, address in members if name != address}
        if re.match(rb'# chat \d+ (?:"|\(group\) |with ")', line):
            heading = html.unescape(_unescaped(line.decode(errors="replace")))
            members = re.findall(f"({_QUOTED})(?: ({_QUOTED}))?", heading)
            return {unquoted(address): unquoted(name) for name, address in members if address}
        return {}

    def heading(self, chat: Chat) -> bytes:
        # A title must not pass for the first release's heading, whose names are read back.
        title = re.sub(r"^chat (?=\d)", "chat&#32;", _inert(chat.title)).replace("#", "\\#").replace("&\\#32;", "&#32;")
        members = ", ".join(f"**{_inert(one.label.strip())}** ({_inert(one.address)})" for one in chat.members)
        return (f"# {title}\n" + (f"\n> With {members}\n" if members else "")).encode()

    def body(self, lines: Iterable[Line]) -> Iterator[bytes]:
        end = ""
        for stamp, line in lines:
            if stamp >= end:
                day, end = drawing.day_and_end(stamp)
                yield f"\n## {day or 'Undated'}\n\n".encode()
            yield line


def _is_bare(preview: re.Match[str]) -> bool:
    """It shows only its address."""
    return unquote(_unescaped(preview[1]).removeprefix("Link: ")) in ("", unquote(preview[2] or ""))


def _preview(words: list[str], url: str | None) -> str:
    target = drawing.safe_url(url)
    shown = words if words and target else [*words, *filter(None, [url])]
    return f"[Link: {_inert(' · '.join(shown))}]" + (f"({target})" if target else "")


def _first_release_preview(line: str) -> str:
    """The link preview in a line of the first release, which wrote the compact transcript, escaped as Markdown."""
    # Quoted text is matched too, so that a "[link" within a message's own words is skipped.
    for found in re.finditer(rf"{_QUOTED}|\[link((?: {_QUOTED})+)\]", html.unescape(_unescaped(line))):
        if found[1]:
            words = [unquoted(word) for word in re.findall(_QUOTED, found[1])]
            url = words.pop() if drawing.safe_url(words[-1]) else None
            return " " + _preview(words, url)
    return ""


def _file(file: Attachment, message: Message, copy: Copy | None) -> str:
    label = f"{drawing.kind_of(file, message)}: {_inert(file.description or file.name)}"
    if copy is None:
        return f"[{label}, not copied]"
    is_picture = file.is_image and "svg" not in f"{file.mime_type} {copy.original[-5:]}".lower()
    others = (("original", copy.playable and copy.original), ("Live Photo", copy.film))
    return f"{'!' * is_picture}[{label}]({quote(copy.playable or copy.original)})" + "".join(
        f" [{name}]({quote(path)})" for name, path in others if path
    )


def _pieces(message: Message, copies: Mapping[str, Copy]) -> Iterator[str]:
    if message.subject:
        yield f"*Subject:* {_inert(message.subject)}<br>"
    if deed := drawing.deed(message, _said):
        yield f"*({deed})*"
    for _, item in drawing.contents(message):
        if not isinstance(item, str):
            yield _file(item, message, copies.get(item.guid))
        elif not message.reaction:
            yield _inert(item)
    if message.transcript:
        yield _said(message.transcript)
    if poll := message.poll:
        options = (f"{_said(one.text)} ({_inert(', '.join(one.voters)) or 'no votes'})" for one in poll.options)
        yield f"Poll{' ' + _said(poll.title) if poll.title else ''}: {'; '.join(options)}"
    if app := message.app:
        yield _inert(" · ".join((app.app_name or "App", *app.lines())))
    if link := message.shown_link:
        yield _preview(drawing.link_words(link), link.url or link.original_url)
    for picture in drawing.preview_pictures(message):
        if copy := copies.get(picture.guid):
            yield f"[preview]({quote(copy.original)})"
    if remarks := "; ".join(_remarks(message, copies)):
        yield f"*({remarks})*"


def _remarks(message: Message, copies: Mapping[str, Copy]) -> Iterator[str]:
    if wording.lacks_file(message):
        yield "an attachment is not on this Mac"
    if wording.is_voice(message):
        file = wording.voice_note(message)
        yield wording.duration_words(file.duration) if file and file.duration is not None else "voice note"
    if message.thread_root:
        answers = message.answers
        yield f"reply to {_said(answers)}" if answers else "reply"
    yield from (f"inside {_said(f.name)}: {_said(f.found_text)}" for f in message.attachments if f.found_text)
    yield from (f"mentions {_inert(mention.text)}" for mention in message.mentions)
    yield from (f"{_inert(style.value)} {_said(style.text)}" for style in message.styles)
    if message.translation:
        yield f"translated {_said(message.translation)}"
    if message.edited_at:
        yield ", was ".join(("edited", *(_said(revision.text) for revision in message.revisions[-2::-1])))
    yield from map(_inert, drawing.states(message))
    if message.service and message.service != "iMessage":
        yield _inert(message.service)
    if message.from_me and message.error:
        yield "not delivered"
    for row, symbol, part in drawing.tapbacks(message):
        stickers = (_file(file, row, copies[file.guid]) for file in row.attachments if file.guid in copies)
        where = f" on part {part + 1}" if len(message.parts or ()) > 1 else ""
        yield " ".join((_inert(symbol), *stickers, _inert(drawing.speaker(row)))) + where
