"""People and chats as the console names them: never by an id."""

import re
from collections.abc import Iterable

from imessage_hub.core.request import Request
from imessage_hub.core.text import visible
from imessage_hub.history import naming
from imessage_hub.history.archive import View

_OTHER_ROWS = re.compile(r"(, but not its other row chat:\d+)+")
_GUID = re.compile(r"\b\w+;[-+];[^\s,)]+")


def without_ids(covers: Iterable[str]) -> list[str]:
    """The command line prints ids so that they can be typed. On a page they say nothing."""
    named = (_OTHER_ROWS.sub(", but not its other threads", words) for words in covers)
    return [_GUID.sub("a conversation that cannot be found", words) for words in named]


def lines_for(view: View, pins: Iterable[str]) -> dict[str, str]:
    """A line of text for each GUID or address in a grant, mapped to it. Lines that would read alike are numbered."""
    lines: dict[str, str] = {}
    for pin in pins:
        (words,) = without_ids(naming.pins_in_words(view, [pin], is_grant=False))
        line = first = visible(" ".join(words.split()))
        number = 1
        while line in lines:
            number += 1
            line = f"{first} #{number}"
        lines[line] = pin
    return lines


def destination(view: View, request: Request) -> str:
    chat = view.chat(view.directory.row_with_guid(request.chat)) if request.chat else None
    if chat and chat.is_group:
        return chat.title
    return ", ".join(view.directory.name_of(key) or key for key in request.recipients)


def followed(view: View, chats: Iterable[int | str]) -> list[str]:
    """The chats of a webhook's rule, which may give each as a row id, a GUID, an address or a name."""
    names = []
    for typed in chats:
        text = str(typed).removeprefix("chat:")
        if text == "*":
            names.append("All conversations")
        elif text.isdecimal() and len(text) < 10 and (chat := view.chat(int(text))):
            names.append(chat.title)
        else:
            names += naming.pins_in_words(view, [text], is_grant=False)
    return without_ids(names)
