"""Files that show the given words, drawn and printed by the tests themselves."""

import io
import textwrap

import pytest
from PIL import Image, ImageDraw, ImageFont


def drawn(words, size=(1200, 400), ink="black", paper="white", mode="RGB"):
    image = Image.new(mode, size, paper)
    lines = "\n".join(textwrap.fill(line, size[0] // 28) for line in words.splitlines())
    ImageDraw.Draw(image).text((60, 60), lines, ink, ImageFont.load_default(44), spacing=24)
    return image


def saved(thing, *arguments, **options):
    file = io.BytesIO()
    thing.save(file, *arguments, **options)
    return file.getvalue()


def picture(words, kind="PNG") -> bytes:
    if kind in ("HEIC", "HEIF"):
        pytest.importorskip("pillow_heif").register_heif_opener()
        kind = "HEIF"
    return saved(drawn(words), kind)


def pdf(*pages: str) -> bytes:
    return printed([printing(page) for page in pages])


def printing(words):
    """The commands that print those lines, which must fit Windows-1252."""
    lines = (f"<{line.encode('cp1252').hex()}> Tj T*" for line in words.splitlines())
    return f"BT /F1 12 Tf 16 TL 72 740 Td {' '.join(lines)} ET"


def stream(content, entries=""):
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def printed(contents, page="/MediaBox [0 0 612 792]", extra="null", trailer=""):
    """A PDF of those pages' commands. `extra` is object 4, which they know as /X."""
    kids = " ".join(f"{5 + 2 * index} 0 R" for index in range(len(contents)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(contents)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        extra,
    ]
    for content in contents:
        resources = "/Resources << /Font << /F1 3 0 R >> /XObject << /X 4 0 R >> >>"
        objects += [f"<< /Type /Page /Parent 2 0 R {page} {resources} /Contents {len(objects) + 2} 0 R >>"]
        objects += [stream(content)]
    document, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{body}\nendobj\n"
    end = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(document)}\n%%EOF\n"
    return (document + table + end).encode()


def scan(*pages: str) -> bytes:
    """A PDF that holds only pictures."""
    first, *others = (drawn(page, mode="L") for page in pages)
    return saved(first, "PDF", resolution=200, save_all=True, append_images=others)


def docx(words) -> bytes:
    from docx import Document

    document = Document()
    document.add_paragraph(words)
    return saved(document)


def xlsx(words) -> bytes:
    return workbook(Sheet1={"A1": words})


def workbook(**sheets):
    from xlsxwriter import Workbook

    file = io.BytesIO()
    with Workbook(file, {"in_memory": True, "default_date_format": "dd/mm/yy"}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for place, value in cells.items():
                sheet.write(place, value)
    return file.getvalue()


def pptx(words) -> bytes:
    from pptx import Presentation

    deck = Presentation()
    deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = words
    return saved(deck)


def invitation(words) -> bytes:
    event = f"BEGIN:VEVENT\r\nUID:1@example.com\r\nSUMMARY:{words}\r\nDTSTART:20270305T190000Z\r\nEND:VEVENT"
    return f"BEGIN:VCALENDAR\r\nVERSION:2.0\r\n{event}\r\nEND:VCALENDAR\r\n".encode()


def card(words) -> bytes:
    return f"BEGIN:VCARD\r\nVERSION:3.0\r\nFN:{words}\r\nTEL:+1 202 555 0142\r\nEND:VCARD\r\n".encode()


def video(words) -> bytes:
    """A silent MP4 of one second. A Mac has no library to make one, so there the test is skipped."""
    return filmed(words)


def filmed(*seconds, rotation=0):
    """Each text is shown for a second. The frames are stored turned, as a phone held upright stores them."""
    av = pytest.importorskip("av")
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as movie:
        track = movie.add_stream("libx264", rate=5)
        frames = [drawn(words).rotate(-rotation, expand=True) for words in seconds for _ in range(5)]
        track.width, track.height = frames[0].size
        track.set_display_rotation(rotation)
        for frame in (*map(av.VideoFrame.from_image, frames), None):
            movie.mux(track.encode(frame))
    return file.getvalue()
