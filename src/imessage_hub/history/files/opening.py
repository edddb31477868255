"""One attachment as one caller may open it: its text, its picture and its bytes, none of which may show a code."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from imessage_hub.core.errors import BadArgument, Forbidden, Unavailable, UnknownMedia, UnsafeMedia
from imessage_hub.core.filetypes import SPOKEN
from imessage_hub.core.model import Attachment, FileText, Spoken, TextSource
from imessage_hub.history import attachments
from imessage_hub.history.archive import View
from imessage_hub.history.codes import PLACEHOLDER
from imessage_hub.history.files.engines import MOST_CHARACTERS, Engines

PAGE_CHARACTERS = 12_000
_CODES_LOOK_AHEAD = 1000


class TextPage(Struct):
    text: str
    page: int
    has_more: bool
    source: TextSource
    left_out: str | None = None
    pdf_pages: int | None = None
    language: str | None = None
    segments: Sequence[Spoken] = ()


class Opening:
    """The constructor reads all that is needed from the snapshot, so the snapshot can end before the slow work."""

    def __init__(self, view: View, engines: Engines, file: Attachment) -> None:
        self.file, self._view, self._engines = file, view, engines
        self._stored = None if view.grant.codes else view.load_as_stored([file.message_id], None)[0]
        cache = view.archive.file_texts
        entries = cache.entries(view.reader, [file.message_id]) if cache else []
        self._cached = next((entry.found for row, entry in entries if row.guid == file.guid), None)
        self._heard_a_code = PLACEHOLDER in (file.transcript or "")

    @cached_property
    def path(self) -> Path:
        try:
            return attachments.locate(self._view, self.file)
        except UnknownMedia as error:
            hint = " Its transcript is in the message." if self.file.transcript else ""
            raise UnknownMedia(error.message + hint) from None

    def text_page(self, page: int) -> TextPage:
        """`page` counts from 1, in steps of PAGE_CHARACTERS."""
        start, end = (page - 1) * PAGE_CHARACTERS, page * PAGE_CHARACTERS
        found = self._text(end + _CODES_LOOK_AHEAD)
        if page > 1 and start >= len(found.text):
            raise BadArgument(f"This file's text ends on page {-(-len(found.text) // PAGE_CHARACTERS) or 1}.", "page")
        text, segments, has_more = found.text[start:end], found.segments, len(found.text) > end
        if codes := self._codes(found.text[: end + _CODES_LOOK_AHEAD]):
            from imessage_hub.history.codes.files import without_codes

            # A spoken code may be split between two segments, where neither would show that it is one.
            text, segments, self._heard_a_code = without_codes(found.text, codes, start, end), (), True
        left_out = None if has_more else found.left_out
        return TextPage(text, page, has_more, found.source, left_out, found.pages, found.language, segments)

    def require_no_code(self) -> None:
        """Call it before handing out the file's bytes or picture. A recording is not transcribed just for this."""
        if self._stored is None or self.file.file_type is None:
            return
        try:
            is_read = self.file.file_type not in SPOKEN or self._cached
            has_code = self._heard_a_code or (is_read and self._codes(self._text(MOST_CHARACTERS).text))
        except (Unavailable, UnsafeMedia):
            return
        if has_code:
            raise Forbidden("This file holds a one-time code, so this client gets only its text, without the code.")

    def _text(self, characters: int) -> FileText:
        if self.file.transcript:  # it outlives a recording that has expired
            return FileText(self.file.transcript, "apple")
        if self._cached and min(characters, len(self._cached.text)) < MOST_CHARACTERS:
            return self._cached
        return self._engines.read(self.file, self.path, characters)

    def _codes(self, text: str) -> set[str]:
        if self._stored is None or self.file.transcript:  # a transcript's codes were hidden with its message's
            return set()
        from imessage_hub.history.codes.files import codes_beside, codes_in

        return {code for code in codes_in(text) | codes_beside(self._stored, text) if code in text}
