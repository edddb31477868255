"""Property lists and keyed archives, read on demand.

plistlib decodes every object: 300 µs for a link preview of which we need four strings, and without
bound for a hostile one. Here an object costs nothing until it is asked for, so cycles are harmless.
"""

import plistlib
import struct
from collections.abc import Iterator, Sequence
from xml.parsers.expat import ExpatError

from imessage_hub.apple.typedstream import DamagedBlob

_WIDTH_CODES = {1: "B", 2: "H", 4: "I", 8: "Q"}
_MAX_XML_BYTES = 1 << 16
_MAX_KEYS = 1000


class decoding:
    """Whatever goes wrong while following a stranger's offsets is one kind of error."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error and isinstance(
            error, LookupError | ValueError | TypeError | OverflowError | RecursionError | struct.error
        ):
            raise DamagedBlob("a property list is damaged") from error


class Uid(int):
    """A keyed archive's reference into `$objects`."""


class Plist:
    def __init__(self, blob: bytes) -> None:
        if not blob.startswith(b"bplist00"):
            blob = _xml_to_binary(blob)
        self._blob = blob
        offset_size, ref_size, count, self._top, table = struct.unpack(">BBQQQ", blob[-26:])
        self._ref_code = _WIDTH_CODES[ref_size]
        if count * offset_size > len(blob):
            raise DamagedBlob("the offset table runs past the end")
        if offset_size in _WIDTH_CODES:
            self._offsets: Sequence[int] = struct.unpack_from(f">{count}{_WIDTH_CODES[offset_size]}", blob, table)
        else:
            entries = range(table, table + count * offset_size, offset_size)
            self._offsets = [int.from_bytes(blob[entry : entry + offset_size]) for entry in entries]
        # Shared references could otherwise make a small blob yield its largest string without end.
        self._budget = 8 * len(blob) + 4096

    def root(self) -> "Dictionary":
        root = self.value(self._top)
        if not isinstance(root, Dictionary):
            raise DamagedBlob("expected a dictionary")
        return root

    def value(self, ref: int) -> object:
        blob = self._blob
        at = self._offsets[ref] + 1
        kind, size = blob[at - 1] >> 4, blob[at - 1] & 15
        if kind == 8:
            return Uid(int.from_bytes(blob[at : at + size + 1]) if size else blob[at])
        if kind == 5 and size < 15:
            return blob[at : at + size].decode("latin-1")
        if kind < 4:
            return self._scalar(kind, size, at)
        if size == 15:
            width = 1 << (blob[at] & 3)
            size = int.from_bytes(blob[at + 1 : at + 1 + width], "big")
            at += 1 + width
        self._budget -= size + 1
        if self._budget < 0 or at + size > len(blob):
            raise DamagedBlob("a length runs past the end")
        if kind == 5:
            return blob[at : at + size].decode(errors="replace")
        if kind == 6:
            return blob[at : at + 2 * size].decode("utf-16-be", "replace")
        if kind == 4:
            return blob[at : at + size]
        count = 2 * size if kind == 13 else size
        is_small = self._ref_code == "B" and at + count <= len(blob)
        refs = blob[at : at + count] if is_small else struct.unpack_from(f">{count}{self._ref_code}", blob, at)
        if kind != 13:
            return Array(self, refs)
        if size > _MAX_KEYS:
            raise DamagedBlob("a dictionary has too many keys")
        offsets = self._offsets
        entries = {  # nearly all keys are short and ASCII, and a call for each would take half of a link's time
            blob[start + 1 : start - 0x4F + head].decode("latin-1")
            if 0x50 <= (head := blob[start := offsets[refs[place]]]) < 0x5F
            else self.value(refs[place]): refs[size + place]
            for place in range(size)
        }
        return Dictionary(self, entries)

    def _scalar(self, kind: int, size: int, at: int) -> object:
        if kind == 0:
            return {8: False, 9: True}.get(size)
        if kind == 1:
            return int.from_bytes(self._blob[at : at + (1 << min(size, 4))], "big", signed=size >= 3)
        return struct.unpack_from(">f" if size == 2 else ">d", self._blob, at)[0]


class Array:
    def __init__(self, plist: Plist, refs: Sequence[int]) -> None:
        self._plist = plist
        self._refs = refs

    def __getitem__(self, index: int) -> object:
        return self._plist.value(self._refs[index])

    def __iter__(self) -> Iterator[object]:
        return map(self._plist.value, self._refs)


class Dictionary:
    def __init__(self, plist: Plist, refs: dict[object, int]) -> None:
        self._plist = plist
        self.keys = refs

    def get(self, key: object) -> object:
        ref = self.keys.get(key)
        return None if ref is None else self._plist.value(ref)

    def array(self, key: object) -> list[object]:
        value = self.get(key)
        return list(value) if isinstance(value, Array) else []


class Keyed:
    """An object in an NSKeyedArchiver archive. An NSDictionary reads like any other object."""

    def __init__(self, objects: Array, fields: Dictionary) -> None:
        self._objects = objects
        self._fields = fields
        self._entries: dict[object, object] | None = None
        if "NS.keys" in fields.keys:
            keys = map(self._follow, fields.array("NS.keys")[:_MAX_KEYS])
            self._entries = dict(zip(keys, fields.array("NS.objects"), strict=False))

    @classmethod
    def unarchive(cls, blob: bytes) -> "Keyed":
        return cls._root_of(Plist(blob).root())

    @classmethod
    def archived_or_plain(cls, blob: bytes) -> "Keyed":
        """A plain property list reads like an archive without references."""
        plist = Plist(blob)
        root = plist.root()
        is_archive = "$objects" in root.keys or "$top" in root.keys
        return cls._root_of(root) if is_archive else cls(Array(plist, ()), root)

    @classmethod
    def _root_of(cls, archive: Dictionary) -> "Keyed":
        objects, top = archive.get("$objects"), archive.get("$top")
        root = None
        if isinstance(objects, Array) and isinstance(top, Dictionary):
            root = cls(objects, top).child("root")
        if root is None:
            raise DamagedBlob("not a keyed archive")
        return root

    def _follow(self, value: object) -> object:
        if isinstance(value, Uid):
            return self._objects[value] if value else None
        if isinstance(value, Dictionary) and isinstance(uid := value.get("CF$UID"), int):  # XML's spelling
            return self._follow(Uid(uid))
        return value

    def _get(self, key: str) -> object:
        value = self._fields.get(key) if self._entries is None else self._entries.get(key)
        return None if value is None else self._follow(value)

    def child(self, key: str) -> "Keyed | None":
        value = self._get(key)
        return Keyed(self._objects, value) if isinstance(value, Dictionary) else None

    def text(self, key: str) -> str | None:
        """A string, mutable or attributed string, or URL. Empty counts as absent."""
        value = self._get(key)
        for wrapper in ("NS.relative", "NSString", "NS.string") if isinstance(value, Dictionary) else ():
            if isinstance(value, Dictionary) and wrapper in value.keys:
                value = self._follow(value.get(wrapper))
        return value if isinstance(value, str) and value else None

    def first(self) -> "Keyed | None":
        """The first object of an NSArray, or the first value of an NSDictionary."""
        value = self._follow(next(iter(self._fields.array("NS.objects")), None))
        return Keyed(self._objects, value) if isinstance(value, Dictionary) else None


def _xml_to_binary(blob: bytes) -> bytes:
    try:
        parsed = plistlib.loads(blob[:_MAX_XML_BYTES], fmt=plistlib.FMT_XML)
    except (ExpatError, AttributeError) as error:
        raise DamagedBlob("not a property list") from error
    return plistlib.dumps(parsed, fmt=plistlib.FMT_BINARY)
