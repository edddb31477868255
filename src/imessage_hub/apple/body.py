"""A message body: the NSAttributedString in `attributedBody`, read into text, parts and marks."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from imessage_hub.apple.typedstream import HEADER, Archived, DamagedBlob, parse, read_unsigned
from imessage_hub.core.model import Part, Span

ATTACHMENT_MARK = "\ufffc"
TRANSCRIPT_KEY = b"IMAudioTranscription"
CODE_KEY = b"__kIMOneTimeCodeAttributeName"
_PART = b"__kIMMessagePartAttributeName"
_TRANSFER = b"__kIMFileTransferGUIDAttributeName"
_MENTION = b"__kIMMentionConfirmedMention"
_LINK = b"__kIMLinkAttributeName"
_EFFECT = b"__kIMTextEffectAttributeName"
_STYLES = {
    f"__kIMText{name}AttributeName".encode(): name.lower() for name in ("Bold", "Italic", "Underline", "Strikethrough")
}
_EFFECTS = {4: "ripple", 5: "big", 6: "bloom", 8: "nod", 9: "shake", 10: "jitter", 11: "small", 12: "explode"}

# The two ways in which a body reaches its string: every byte before the length is fixed by the grammar.
_OPENING = HEADER + b"\x84\x01@\x84\x84\x84"
_CLASSES = b"\x12NSAttributedString\x00\x84\x84\x08NSObject\x00\x85\x92\x84\x84\x84"
_IMMUTABLE = _OPENING + _CLASSES + b"\x08NSString\x01\x94\x84\x01+"
_MUTABLE = (
    _OPENING + b"\x19NSMutableAttributedString\x00\x84\x84" + _CLASSES
    + b"\x0fNSMutableString\x01\x84\x84\x08NSString\x01\x95\x84\x01+"
)  # fmt: skip
_IMMUTABLE_END, _MUTABLE_END = len(_IMMUTABLE), len(_MUTABLE)
_FIRST_RUN = b"\x86\x84\x02iI\x01"
_FIRST_RUN_SIZE = len(_FIRST_RUN)

# Run attributes that the parser found to mean "all of it is plain part 0". Most bodies end in one.
_plain_endings: set[bytes] = set()
# For each body that was found to be one file alone: its bytes before and after the UUID, and its GUID's prefix.
_lone_files: dict[tuple[bytes, bytes], str] = {}
_UUID = re.compile(rb"[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12}")


class Body(Struct):
    text: str
    """As stored, with U+FFFC for each attachment."""
    parts: list[Part] | None
    """None when the runs carry no part indexes."""
    mentions: Sequence[Span] = ()
    links: Sequence[Span] = ()
    styles: Sequence[Span] = ()
    codes: Sequence[str] = ()
    transcript: str | None = None
    damaged: bool = False


def raw_text(blob: bytes) -> bytes:
    """Only the UTF-8 of the string, without reading the runs. Of a damaged body, what is left of it."""
    # An index reads a million of these, and nearly all are short.
    if len(blob) > _IMMUTABLE_END and (length := blob[_IMMUTABLE_END]) < 0x80 and blob[:_IMMUTABLE_END] == _IMMUTABLE:
        return blob[_IMMUTABLE_END + 1 : _IMMUTABLE_END + 1 + length]
    start, end = _string_bounds(blob)
    if start or not blob:
        return blob[start:end]
    try:
        return _string(parse(blob).values[0]).encode()
    except (DamagedBlob, IndexError):
        return b""


def read_body(blob: bytes) -> Body:
    start, end = _string_bounds(blob)
    ending = None
    if start and 12 < len(blob) - end < 400 and blob[end : (at := end + _FIRST_RUN_SIZE)] == _FIRST_RUN:
        ending = blob[at + 1 if blob[at] < 0x80 else read_unsigned(blob, at)[1] :]
        if ending in _plain_endings:
            text = blob[start:end].decode("utf-8", "replace")
            return Body(text, [Part(0, "text", text)])
    uuid = _UUID.search(blob, end) if ending and end - start == len(ATTACHMENT_MARK.encode()) else None
    if uuid and (frame := (blob[: uuid.start()], blob[uuid.end() :])) in _lone_files:
        return _lone_file(_lone_files[frame] + uuid[0].decode())
    try:
        root = parse(blob)
        body = _interpret(root)
    except DamagedBlob:
        salvaged = raw_text(blob).decode(errors="replace")
        if end > len(blob):  # the string's own length is wrong, so the archive's bytes follow its words
            salvaged = salvaged.partition("\ufffd")[0]
        return Body(salvaged, None, damaged=True)
    plain = len(root.values) == 4 and body == Body(body.text, [Part(0, "text", body.text)])
    if plain and ending and len(_plain_endings) < 512:
        _plain_endings.add(ending)
    if uuid and body.parts and len(_lone_files) < 512:
        prefix = (body.parts[0].attachment_guid or "").removesuffix(uuid[0].decode())
        if body == _lone_file(prefix + uuid[0].decode()):
            _lone_files[frame] = prefix
    return body


def _lone_file(guid: str) -> Body:
    return Body(ATTACHMENT_MARK, [Part(0, "attachment", "", guid)])


def _string_bounds(blob: bytes) -> tuple[int, int]:
    at = _IMMUTABLE_END if blob[:_IMMUTABLE_END] == _IMMUTABLE else _MUTABLE_END * (blob[:_MUTABLE_END] == _MUTABLE)
    if not at or at == len(blob):
        return 0, 0
    if (length := blob[at]) < 0x80:
        return at + 1, at + 1 + length
    length, start = read_unsigned(blob, at)
    return start, start + length


def _raw(value: object) -> bytes:
    if isinstance(value, Archived) and value.values and isinstance(value.values[0], bytes):
        return value.values[0]
    raise DamagedBlob("expected a string")


def _string(value: object) -> str:
    return _raw(value).decode(errors="replace")


def _last(value: object) -> object:
    """An NSNumber's number, or an NSURL's string object."""
    return value.values[-1] if isinstance(value, Archived) and value.values else None


def _dictionary(value: object) -> dict[bytes, object]:
    if not isinstance(value, Archived) or len(value.values) > 200:
        raise DamagedBlob("expected a dictionary of attributes")
    return {_raw(key): item for key, item in zip(value.values[1::2], value.values[2::2], strict=False)}


def _runs(root: Archived) -> Iterator[tuple[int, dict[bytes, object]]]:
    """A run is a dictionary number and a length; the dictionary follows only at its first use."""
    dictionaries: dict[int, dict[bytes, object]] = {}
    values = iter(root.values[1:])
    for number in values:
        length = next(values, None)
        if not isinstance(number, int) or not isinstance(length, int) or length < 0:
            raise DamagedBlob("expected a run")
        if number not in dictionaries:
            dictionaries[number] = _dictionary(next(values, None))
        yield length, dictionaries[number]


def _interpret(root: Archived) -> Body:
    if not root.class_name.endswith(b"AttributedString") or not root.values:
        raise DamagedBlob("not an attributed string")
    text = _string(root.values[0])
    units = text.encode("utf-16-le")
    strings: dict[int, str] = {}  # thousands of runs may refer to one huge string

    def string(value: object) -> str:
        return strings.get(id(value)) or strings.setdefault(id(value), _string(value))

    def cut(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "replace")

    def spans(marks: list[tuple[int, int, str]]) -> Sequence[Span]:
        return [Span(start, end - start, cut(start, end), value) for start, end, value in marks] or ()

    def mark(marks: list[tuple[int, int, str]], start: int, end: int, value: str) -> None:
        if marks and marks[-1][1:] == (start, value):  # styling split it
            start = marks.pop()[0]
        marks.append((start, end, value))

    pieces: list[tuple[object, str | None, int, int]] = []
    mentions: list[tuple[int, int, str]] = []
    links: list[tuple[int, int, str]] = []
    styles: list[tuple[int, int, str]] = []
    codes: list[tuple[int, int, str]] = []
    transcript = None
    end = 0
    for length, attributes in _runs(root):
        start, end = end, end + length
        index = _last(attributes.get(_PART))
        transfer = string(attributes[_TRANSFER]) if _TRANSFER in attributes else None
        joins = pieces and pieces[-1][:2] == (index, transfer)
        pieces.append((index, transfer, pieces.pop()[2] if joins else start, end))
        if _MENTION in attributes:
            mark(mentions, start, end, string(attributes[_MENTION]))
        if _LINK in attributes:
            link = attributes[_LINK]
            mark(links, start, end, string(_last(link) if isinstance(_last(link), Archived) else link))
        if CODE_KEY in attributes:
            code = _dictionary(attributes[CODE_KEY]).get(b"code")
            mark(codes, start, end, string(code) if code else "")
        if TRANSCRIPT_KEY in attributes:
            transcript = string(attributes[TRANSCRIPT_KEY])
        names = [name for key, name in _STYLES.items() if key in attributes]
        if isinstance(effect := _last(attributes.get(_EFFECT)), int):
            names.append(_EFFECTS.get(effect, f"effect_{effect}"))
        if names:
            mark(styles, start, end, " ".join(names))

    parts = [
        Part(index, "attachment", "", transfer) if transfer else Part(index, "text", cut(start, end))
        for index, transfer, start, end in pieces
        if isinstance(index, int)
    ]
    spellings = {spelling for code in spans(codes) for spelling in (code.text, code.value) if spelling.strip()}
    return Body(
        text,
        parts if len(parts) == len(pieces) else None,
        spans(mentions),
        spans(links),
        spans(styles),
        sorted(spellings) or (),
        transcript,
    )
