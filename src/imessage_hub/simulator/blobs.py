"""Writing Apple's blob formats."""

import base64
import json
import plistlib
import struct
from collections.abc import Mapping, Sequence
from typing import Any

PART = "__kIMMessagePartAttributeName"
TRANSFER = "__kIMFileTransferGUIDAttributeName"
MENTION = "__kIMMentionConfirmedMention"
CODE = "__kIMOneTimeCodeAttributeName"
TRANSCRIPT = "IMAudioTranscription"

Run = tuple[str, Mapping[str, object]]
"""A stretch of text and its attributes."""


class _Stream:
    def __init__(self) -> None:
        self.data = bytearray(b"\x04\x0bstreamtyped\x81\xe8\x03")
        self._strings: dict[bytes, int] = {}
        self._shared_objects: dict[bytes, int] = {}
        self._slots = 0

    def integer(self, value: int) -> None:
        if -110 <= value < 128:
            self.data += struct.pack("<b", value)
        else:
            self.data += (
                b"\x81" + struct.pack("<h", value) if abs(value) < 32768 else b"\x82" + struct.pack("<i", value)
            )

    def shared(self, string: bytes) -> None:
        if string in self._strings:
            self.integer(self._strings[string] - 110)
        else:
            self._strings[string] = len(self._strings)
            self.data += b"\x84" + bytes([len(string)]) + string

    def _slot(self, name: bytes) -> bool:
        """Writes a class or C string, or a reference to it. Returns whether it was new."""
        if name in self._shared_objects:
            self.integer(self._shared_objects[name] - 110)
            return False
        self._shared_objects[name] = self._slots
        self._slots += 1
        self.data.append(0x84)
        self.shared(name)
        return True

    def begin(self, *classes: bytes) -> None:
        self.shared(b"@")
        self.data.append(0x84)
        self._slots += 1
        for name in (*classes, b"NSObject"):
            if not self._slot(name):
                return
            self.integer(name == b"NSString")  # its version
        self.data.append(0x85)

    def value(self, value: object) -> None:
        if isinstance(value, str):
            self.begin(b"NSString")
            self.shared(b"+")
            self.integer(len(value.encode()))
            self.data += value.encode()
        elif isinstance(value, int):
            self.begin(b"NSNumber", b"NSValue")
            self.shared(b"*")
            self._slot(b"i")
            self.shared(b"i")
            self.integer(value)
        else:
            assert isinstance(value, Mapping)
            self.begin(b"NSDictionary")
            self.shared(b"i")
            self.integer(len(value))
            for key, item in value.items():
                self.value(key)
                self.value(item)
        self.data.append(0x86)


def attributed_body(content: str | Sequence[Run]) -> bytes:
    runs = [run for run in ([(content, {PART: 0})] if isinstance(content, str) else content) if run[0]]
    stream = _Stream()
    stream.begin(b"NSAttributedString")
    stream.value("".join(text for text, _ in runs))
    seen: list[Mapping[str, object]] = []
    for text, attributes in runs:
        is_new = attributes not in seen
        seen += [attributes] * is_new
        stream.shared(b"iI")
        stream.integer(seen.index(attributes) + 1)
        stream.integer(len(text.encode("utf-16-le")) // 2)
        if is_new:
            stream.value(attributes)
    return bytes(stream.data) + b"\x86"


def binary_plist(value: Any) -> bytes:
    return plistlib.dumps(value, fmt=plistlib.FMT_BINARY)


def keyed_archive(root: Mapping[str, object]) -> bytes:
    """A mapping with `$class` is an object of that class; any other is an NSDictionary."""
    objects: list[object] = ["$null"]

    def add(value: object) -> plistlib.UID:
        objects.append(value)
        uid = plistlib.UID(len(objects) - 1)
        if isinstance(value, Mapping):
            fields: dict[str, object] = {key: add(item) for key, item in value.items() if key != "$class"}
            if "$class" not in value:
                fields = {"NS.keys": [add(key) for key in fields], "NS.objects": list(fields.values())}
            objects.append({"$classname": value.get("$class", "NSDictionary")})
            objects[uid.data] = fields | {"$class": plistlib.UID(len(objects) - 1)}
        return uid

    top = {"root": add(root)}
    return binary_plist({"$archiver": "NSKeyedArchiver", "$version": 100000, "$top": top, "$objects": objects})


def _url(url: str) -> dict[str, str]:
    return {"$class": "NSURL", "NS.relative": url}


def link_payload(url: str, title: str, **fields: str) -> bytes:
    metadata = {"$class": "LPLinkMetadata", "originalURL": _url(url), "URL": _url(url), "title": title, **fields}
    return keyed_archive({"$class": "RichLink", "richLinkMetadata": metadata})


def app_payload(name: str, summary: str, url: str = "data:,") -> bytes:
    return keyed_archive({"an": name, "ldtext": summary, "URL": _url(url), "userInfo": {"caption": summary}})


def poll_payload(item: Mapping[str, object]) -> bytes:
    encoded = base64.b64encode(json.dumps({"version": 1, "item": item}).encode()).decode()
    return app_payload("Polls", "Poll", f"data:,{encoded}?src=p&c=4")
