"""Attachments. Each is one `<figure>` that carries its GUID, by which a later export finds a copy again."""

import re
from collections.abc import Sequence
from urllib.parse import unquote

from imessage_hub.core.model import Attachment, Message
from imessage_hub.formats import drawing, wording
from imessage_hub.formats.html.text import escaped, label, rich
from imessage_hub.history.exporting.style import Copy

_PAGE_NAME = re.compile(r"\.(?:[a-z]?html?|xht|mht|svgz?|xml|xslt?|xbl|rss|atom|rdf|eml|webarchive)\W*$", re.IGNORECASE)
_PAGE_TYPE = re.compile(r"html|[/+]xml", re.IGNORECASE)


def is_page(file: Attachment, copy: Copy) -> bool:
    """A browser would run it."""
    return any(map(_PAGE_NAME.search, (file.name, copy.original))) or bool(_PAGE_TYPE.search(file.mime_type or ""))


def figure(file: Attachment, message: Message, copy: Copy | None, marking: Sequence[str], *, is_served: bool) -> str:
    kind, name = drawing.kind_of(file, message), file.description or file.name
    facts = [kind, *([wording.duration_words(file.duration)] if file.duration is not None else [])]
    if copy is None:
        facts.append({None: "not copied", "offloaded": "not downloaded from iCloud"}.get(file.absence, "missing"))
        style, shown = "card absent", f"{label(name)}<small>{' · '.join(facts)}</small>"
    else:
        style, shown = _copied(file, copy, name, " · ".join(facts), is_served=is_served)
    found = f'<p class="aside">Inside: {rich(file.found_text, marking)}</p>' if file.found_text else ""
    return f'<figure data-f="{drawing.token(file.guid)}" class="{style}">{shown}</figure>{found}'


def _copied(file: Attachment, copy: Copy, name: str, facts: str, *, is_served: bool) -> tuple[str, str]:
    original, source = escaped(copy.original), escaped(copy.playable or copy.original)
    about = f"<small>{facts} · {wording.size_words(file.size)}</small>"
    if is_page(file, copy):
        if not is_served:  # Browsers ignore `download` on a page that was opened from disk, and would open the file.
            path = escaped(unquote(copy.original))
            return "card", f'{label(name)}{about}<small class="path">Saved as {path}</small>'
    elif file.is_image or file.is_sticker:
        film = f'<a class="live" href="{escaped(copy.film)}">Live</a>' if copy.film else ""
        picture = f'<a href="{original}"><img src="{source}" alt="{escaped(name)}" loading="lazy"></a>'
        return "sticker" if file.is_sticker else "photo", picture + film
    elif file.is_video or file.is_audio:
        tag, preload = ("video", "metadata") if file.is_video else ("audio", "none")
        caption = f'<a href="{original}" download>{label(name)}</a> · {facts}'
        return tag, f'<{tag} src="{source}" controls preload="{preload}"></{tag}><small>{caption}</small>'
    return "card", f'<a href="{original}" download>{label(name)}{about}</a>'
