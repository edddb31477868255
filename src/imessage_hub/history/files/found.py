"""Cached text on the messages that a search considers, and the words of it that a result shows."""

from collections.abc import Collection, Iterable, Sequence

from imessage_hub import __version__
from imessage_hub.core.model import Message
from imessage_hub.core.text import matches_in
from imessage_hub.history.archive import View

_SHOWN = 160


def load_with_text(view: View, ids: Iterable[int], within: Collection[int] | None = None) -> list[Message]:
    """Each file's `found_text` is all of its text, until `keep_matches` cuts it."""
    messages, cache = view.load(ids, within), view.archive.file_texts
    files = {(file.message_id, file.guid): file for row in messages for file in row.attachments} if cache else {}
    if not cache or not files:
        return messages
    entries = cache.entries(view.reader, {message_id for message_id, _ in files})
    stored = [] if view.grant.codes else view.load_as_stored({row.message_id for row, _ in entries}, None)
    originals, shown = ({message.id: message for message in rows} for rows in (stored, messages))
    for row, entry in entries:
        text = entry.found.text
        if not view.grant.codes:
            from imessage_hub.history.codes.files import codes_beside, codes_in, without_codes

            codes = entry.codes if entry.rules == __version__ else codes_in(text)
            text = without_codes(text, {*codes, *codes_beside(originals[row.message_id], text)})
            shown[row.message_id].has_hidden_code |= text != entry.found.text
        files[row.message_id, row.guid].found_text = text
    return messages


def keep_matches(messages: Iterable[Message], words: Sequence[str]) -> None:
    """Cuts each file's text to the stretch that has most of the words, or to nothing."""
    for file in (file for message in messages for file in message.attachments if file.found_text):
        text = " ".join((file.found_text or "").split())
        spans = matches_in(text, words)[:200]
        nearby = [
            {text[at:end].lower() for at, end in spans[rank : rank + 12] if at < start + _SHOWN // 2}
            for rank, (start, _) in enumerate(spans)
        ]
        if not spans:
            file.found_text = None
            continue
        first, last = spans[max(range(len(spans)), key=lambda rank: sum(map(len, nearby[rank])))]
        start, end = max(0, first - _SHOWN // 3), min(last, first + _SHOWN) + 2 * _SHOWN // 3
        file.found_text = "…" * (start > 0) + text[start:end] + "…" * (end < len(text))
