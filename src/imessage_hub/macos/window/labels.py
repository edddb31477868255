"""Messages' localized titles. Python's language is not Messages', so every language's value is accepted."""

import plistlib
from collections.abc import Iterator
from pathlib import Path

TABLES = {
    "AccessibilityBundles/ChatKitFramework.axbundle": "Accessibility",
    "PrivateFrameworks/ChatKit.framework": "ChatKit",
}
ENGLISH = {
    "acknowledgments.action.title": ("React", "Tapback"),
    "TAPBACK_DETAILS_ELLIPSIS": ("Tapback Details…",),
    "acknowledgment.type.heart": ("Heart",),
    "acknowledgment.type.thumbs.up": ("Thumbs up",),
    "acknowledgment.type.thumbs.down": ("Thumbs down",),
    "acknowledgment.type.ha": ("Ha ha!",),
    "acknowledgment.type.exclamation": ("Exclamation mark",),
    "acknowledgment.type.question.mark": ("Question mark",),
    "balloon.message.reply": ("Reply",),
    "group.reply.collection": ("Reply transcript",),
    "edit.button": ("Edit",),
    "editing.confirm.button": ("Send edit",),
    "editing.reject.button": ("Cancel edit",),
    "UNDO_SEND_ACTION": ("Undo Send",),
    "MARK_AS_READ": ("Mark as Read",),
    "MADRID": ("iMessage",),
    "TEXT_MESSAGE": ("Text Message",),
    "TEXT_MESSAGE_SMS": ("Text Message • SMS",),
    "TEXT_MESSAGE_RCS": ("Text Message • RCS",),
}


def _plain(title: object) -> str:
    return str(title).strip().rstrip("…")


class Labels:
    def __init__(self, system_library: Path) -> None:
        self._titles = {key: set(map(_plain, titles)) for key, titles in ENGLISH.items()}
        for strings in _every_language(system_library):
            for key, titles in self._titles.items():
                value = strings.get(key)
                if isinstance(value, dict):
                    by_device = value.get("NSStringDeviceSpecificRuleType", {})
                    value = by_device.get("mac") or by_device.get("other")
                if isinstance(value, str):
                    titles.add(_plain(value))

    def is_one_of(self, title: object, *keys: str) -> bool:
        return any(_plain(title) in self._titles[key] for key in keys)


def _every_language(system_library: Path) -> Iterator[dict[str, object]]:
    for bundle, table in TABLES.items():
        for folder in ("", "Contents/Resources", "Resources"):
            resources = system_library / bundle / folder
            for path in (*resources.glob(f"{table}.loctable"), *resources.glob(f"*.lproj/{table}.strings")):
                try:
                    content = plistlib.loads(path.read_bytes())
                except (OSError, ValueError):
                    continue
                languages = content.values() if path.suffix == ".loctable" else [content]
                yield from (strings for strings in languages if isinstance(strings, dict))
