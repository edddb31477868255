"""PDFs, through PDFium."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, cast

import pypdfium2 as pdfium

from imessage_hub.core.errors import BadArgument, Unavailable, UnsafeMedia
from imessage_hub.macos.extraction import NO_OCR, Reading
from imessage_hub.macos.pictures import LONGEST_SIDE, MAX_PIXELS, as_jpeg

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_PAGES, _MAX_SCANS = 500, 15
_STAMP = 200
"""A scan may carry this many characters of real text: a page number, or the name of the scanning app."""
_ICON = 250_000
"""A picture with fewer pixels is not a scan."""
_SCAN_PIXELS, _SCAN_SIDE = 6_000_000, 10_000
"""Letter paper gets about 250 dots an inch."""


def pages(path: Path, reading: Reading) -> Iterator[str]:
    document = _open(path)
    reading.result.pages = len(document)
    scans, has_text = 0, False
    for index in range(min(len(document), _MAX_PAGES)):
        try:
            page = _flat_page(document, index)
        except pdfium.PdfiumError:
            reading.leave_out("A damaged page was not read.")
            continue
        text = page.get_textpage().get_text_bounded().replace("\x02", "").strip()  # \x02 is a hyphen at a line's end
        if _is_scan(page, text):
            scans += 1
            if not reading.ocr:
                reading.leave_out(f"Scanned pages were not read. {NO_OCR}")
            elif _largest_picture(page) > MAX_PIXELS:
                reading.leave_out("A scanned page of over 100 million pixels was not read.")
            elif scans <= _MAX_SCANS:
                text = _with_recognised(page, text, reading)
            else:
                reading.leave_out(f"Only the first {_MAX_SCANS} scanned pages were read. Ask for others as pictures.")
        page.close()
        if text:
            has_text = True
            yield text + "\n\n"
    if scans and not has_text and not reading.ocr:
        raise Unavailable(NO_OCR)
    if len(document) > _MAX_PAGES:
        reading.leave_out(f"Only the first {_MAX_PAGES} of {len(document):,} pages were read.")


def page_picture(path: Path, number: str, max_bytes: str) -> bytes:
    document = _open(path)
    if not 1 <= int(number) <= len(document):
        raise BadArgument(f"This PDF has {len(document):,} page{'s' * (len(document) > 1)}, counted from 1.")
    page = document[int(number) - 1]
    if _largest_picture(page) > MAX_PIXELS:
        raise UnsafeMedia("This page holds a picture of over 100 million pixels. Ask for the original.")
    return as_jpeg(_drawn(page, LONGEST_SIDE / max(page.get_size())), int(max_bytes))


def _open(path: Path) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise UnsafeMedia("This PDF is locked with a password.") from None
        raise
    document.init_forms()
    return document


def _flat_page(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """What was typed into a form lies over the page, and is part of its text only after flattening and reloading."""
    page = document[index]
    if pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY) != pdfium.raw.FLATTEN_SUCCESS:
        return page
    page.close()
    return document[index]


def _is_scan(page: pdfium.PdfPage, text: str) -> bool:
    if not text:  # letters may also be drawn as outlines
        return any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE, pdfium.raw.FPDF_PAGEOBJ_PATH]))
    return len(text) <= _STAMP and _largest_picture(page) >= _ICON


def _largest_picture(page: pdfium.PdfPage) -> int:
    sizes = (picture.get_px_size() for picture in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    return max((width * height for width, height in sizes), default=0)


def _with_recognised(page: pdfium.PdfPage, text: str, reading: Reading) -> str:
    from imessage_hub.macos.extraction.ocr import recognise

    width, height = page.get_size()
    scale = min((_SCAN_PIXELS / (width * height)) ** 0.5, _SCAN_SIDE / max(width, height), 300 / 72)
    known = text.splitlines()
    seen = recognise(_drawn(page, scale), reading).splitlines()
    return "\n".join(known + [line for line in seen if line not in known])


def _drawn(page: pdfium.PdfPage, scale: float) -> "Image":
    return cast("Image", page.render(scale).to_pil())
