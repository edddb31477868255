"""NSArchiver's typedstream, the format of `attributedBody`.

A stream is a sequence of groups: a type string, then one value for each type in it. Two tables
give back-references their meaning, one of shared strings and one of objects, classes and C strings.
Strangers write these blobs, so every length is checked and the work is bounded.
"""

import re
import struct
from functools import lru_cache

HEADER = b"\x04\x0bstreamtyped\x81\xe8\x03"
_NEW, _NIL, _END, _FLOAT = 0x84, 0x85, 0x86, 0x83
_WIDTHS = {0x81: 2, 0x82: 4, 0x87: 8}
_FIRST_REFERENCE = -110
_MAX_DEPTH = 32
_MAX_VALUES = 200_000


class DamagedBlob(ValueError):
    """A stored blob that does not follow its format."""


class Archived:
    """An object as stored: its class and the values of its groups, in order."""

    __slots__ = ("class_name", "values")

    def __init__(self) -> None:
        self.class_name = b""
        self.values: list[object] = []


def parse(blob: bytes) -> Archived:
    if not blob.startswith(HEADER):
        raise DamagedBlob("not a typedstream")
    values: list[object] = []
    try:
        _Reader(blob).group(values, 0)
    except (IndexError, struct.error):
        raise DamagedBlob("the stream ends early or refers to nothing") from None
    if len(values) != 1 or not isinstance(values[0], Archived):
        raise DamagedBlob("the stream holds no object")
    return values[0]


def read_unsigned(blob: bytes, at: int) -> tuple[int, int]:
    """The integer at this offset, and the offset after it."""
    head = blob[at]
    width = _WIDTHS.get(head)
    if width is None:
        return head, at + 1
    return int.from_bytes(blob[at + 1 : at + 1 + width], "little"), at + 1 + width


@lru_cache(maxsize=256)
def _types(encoding: bytes) -> tuple[bytes, ...]:
    if len(encoding) > 64:
        raise DamagedBlob("a type string is too long")
    return tuple(re.findall(rb"\[\d{1,9}[cC]\]|.", encoding, re.DOTALL))


class _Reader:
    def __init__(self, blob: bytes) -> None:
        self.blob = blob
        self.at = len(HEADER)
        self.strings: list[bytes] = []
        self.objects: list[object] = []
        self.budget = _MAX_VALUES

    def group(self, values: list[object], depth: int) -> None:
        types = _types(self.shared_string())
        self.budget -= len(types) + 1
        if self.budget < 0:
            raise DamagedBlob("the stream holds too many values")
        for code in types:
            values.append(self.instance(depth + 1) if code == b"@" else self.value(code))

    def value(self, code: bytes) -> object:
        if code == b"+":
            return self.take(self.integer(signed=False))
        if code in b"islqISLQ":
            return self.integer(signed=code.islower())
        if code == b"*":
            return self.c_string()
        if code in b"cCB":
            return self.take(1)[0]
        if code in b"fd":
            if self.blob[self.at] != _FLOAT:
                return self.integer(signed=True)
            layout = "<x" + code.decode()
            return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]
        if len(code) > 1:
            return self.take(int(code[1:-2]))
        raise DamagedBlob("unknown type")

    def take(self, length: int) -> bytes:
        end = self.at + length
        if end > len(self.blob):
            raise DamagedBlob("a length runs past the end")
        taken = self.blob[self.at : end]
        self.at = end
        return taken

    def integer(self, *, signed: bool) -> int:
        head = self.blob[self.at]
        self.at += 1
        if head in _WIDTHS:
            return int.from_bytes(self.take(_WIDTHS[head]), "little", signed=signed)
        return head - 256 if signed and head > 127 else head

    def reference(self) -> int:
        """A table index, or one of the negative tags -_NEW and -_NIL."""
        head = self.blob[self.at]
        if head in (_NEW, _NIL):
            self.at += 1
            return -head
        index = self.integer(signed=True) - _FIRST_REFERENCE
        if index < 0:
            raise DamagedBlob("a reserved tag stands where a reference belongs")
        return index

    def shared_string(self) -> bytes:
        index = self.reference()
        if index == -_NEW:
            self.strings.append(self.take(self.integer(signed=False)))
            return self.strings[-1]
        return b"" if index < 0 else self.strings[index]

    def c_string(self) -> object:
        index = self.reference()
        if index == -_NEW:
            self.objects.append(self.shared_string())
            return self.objects[-1]
        return None if index < 0 else self.objects[index]

    def class_name(self) -> bytes:
        """Reads the class and its superclasses, each of which takes an object slot."""
        chain: list[object] = []
        while (index := self.reference()) == -_NEW and len(chain) < _MAX_DEPTH:
            chain.append(self.shared_string())
            self.objects.append(chain[-1])
            self.integer(signed=True)  # version
        name = chain[0] if chain else self.objects[index] if index >= 0 else None
        if not isinstance(name, bytes) or index == -_NEW:
            raise DamagedBlob("an object has no proper class")
        return name

    def instance(self, depth: int) -> object:
        index = self.reference()
        if index != -_NEW:
            return None if index < 0 else self.objects[index]
        if depth > _MAX_DEPTH:
            raise DamagedBlob("objects nest too deeply")
        archived = Archived()
        self.objects.append(archived)  # its slot comes before its class's
        archived.class_name = self.class_name()
        while self.blob[self.at] != _END:
            self.group(archived.values, depth)
        self.at += 1
        return archived
