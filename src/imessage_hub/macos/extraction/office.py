"""Word, Excel and PowerPoint files. A table's row is one line, with tabs between its cells."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.macos.extraction import Reading

_MAX_UNPACKED, _MAX_XML, _MAX_PARTS = 300 << 20, 50 << 20, 10_000
_WORD_MARKS = re.compile(r"----Image alt text---->[^<]*<|----(?:[\w./]{0,40}media/\S{1,200}?|(?:foot|end)note\d+)----")
_WORD_LINK = re.compile(r'<a href="([^"]*)">(.*?)</a>', re.DOTALL)


def word(path: Path, reading: Reading) -> Iterator[str]:
    from docx2python import docx2python
    from lxml import etree

    _check_archive(path)
    with docx2python(path, duplicate_merged_cells=False) as document:
        for part in document.docx_reader.content_files():
            # Word stores each text box a second time, for older versions.
            etree.strip_elements(part.root_element, "{*}Fallback")
        for table in document.document:  # paragraphs outside a table come as a table of one cell
            for row in table:
                line = _row("\n".join(filter(None, map(_unmarked, cell))) for cell in row)
                yield line and line + "\n"
        for _, author, _, comment in document.comments:
            yield f"Comment by {author}: {_unmarked(comment)}\n"


def excel(path: Path, reading: Reading) -> Iterator[str]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    if not _is_old(path):
        _check_archive(path)
    elif path.stat().st_size > _MAX_XML:
        raise UnsafeMedia("An .xls file may have at most 50 MiB. Ask for the original.")
    try:
        with path.open("rb") as file:  # given a path, calamine would trust its suffix
            book = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise UnsafeMedia("This file is locked with a password.") from None
    for index, name in enumerate(book.sheet_names):
        yield "\n" * (index > 0) + f"Sheet: {name}\n"
        try:
            sheet = book.get_sheet_by_index(index, load_merged_cells=False)
        except CalamineError as error:
            if "Cell limit" not in str(error):
                raise
            reading.leave_out("A sheet that spans over 100 million cells was not read.")
            continue
        for row in sheet.iter_rows() if sheet.end else ():
            # Excel shows 15 digits, which hides the error of binary fractions.
            line = _row(f"{cell:.15g}" if isinstance(cell, float) else str(cell) for cell in row)
            yield line and line + "\n"


def powerpoint(path: Path, reading: Reading) -> Iterator[str]:
    from pptx import Presentation

    _check_archive(path)
    for number, slide in enumerate(Presentation(str(path)).slides, 1):
        lines = [f"Slide {number}", *_shape_texts(slide.shapes)]
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            lines.append(f"Notes: {notes.text}")
        yield "\n".join(filter(None, lines)) + "\n\n"


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield from (_row(cell.text for cell in row.cells) for row in shape.table.rows)
        else:
            yield from _shape_texts(getattr(shape, "shapes", ()))


def _row(cells: Iterable[str]) -> str:
    return "\t".join(cells).rstrip()


def _unmarked(paragraph: str) -> str:
    """docx2python writes links as HTML, and leaves a mark for each picture and footnote."""
    paragraph = _WORD_MARKS.sub("", paragraph)
    return _WORD_LINK.sub(lambda link: link[2] if link[2] in link[1] else f"{link[2]} ({link[1]})", paragraph)


def _is_old(path: Path) -> bool:
    """Whether it has the container of the formats from before 2007. Newer files get it with a password."""
    with path.open("rb") as file:
        return file.read(4) == b"\xd0\xcf\x11\xe0"


def _check_archive(path: Path) -> None:
    if _is_old(path):
        raise UnsafeMedia("This file is locked with a password, or is in Office's format from before 2007.")
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
    xml = sum(part.file_size for part in parts if part.filename.endswith((".xml", ".rels")))
    if len(parts) > _MAX_PARTS or xml > _MAX_XML or sum(part.file_size for part in parts) > _MAX_UNPACKED:
        raise UnsafeMedia(
            "An Office file may unpack to at most 10,000 parts, 300 MiB in all and 50 MiB of XML. Ask for the original."
        )
