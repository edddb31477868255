"""The text of one file, and pictures of pages and frames, by the real engines."""

import datetime
import io
import os
import random
import sys
import tempfile
import zipfile
import zlib

import pytest
from msgspec import structs
from PIL import Image, ImageChops, ImageDraw, ImageFont

from imessage_hub.core.errors import BadArgument, Unavailable, UnsafeMedia
from imessage_hub.core.model import FileText
from imessage_hub.macos import converters
from imessage_hub.macos.extraction import NO_OCR, ocr
from imessage_hub.macos.system import Mac, this_mac
from tests.files import making
from tests.files.making import drawn, saved

WORDS = "Harbor Hardware receipt"


@pytest.fixture
def mac():
    found = Mac(ocr="vision", sips=("/usr/bin/sips",)) if sys.platform == "darwin" else this_mac(None)
    if not found.ocr:
        pytest.skip("needs tesseract")
    return found


@pytest.fixture
def file(tmp_path):
    def write(data, name="file"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


@pytest.fixture
def read(file):
    return lambda data, kind, mac=None, characters=10**9, **options: converters.text_of(
        mac or Mac(), file(data), kind, characters=characters, **options
    )


def joined(*documents):
    import pypdfium2

    whole = pypdfium2.PdfDocument.new()
    for document in documents:
        whole.import_pages(pypdfium2.PdfDocument(document))
    return saved(whole)


def repacked(data, name, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, True, 1) as new:
        for part in old.namelist():
            new.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return file.getvalue()


def test_a_long_pdf_stops_early_and_says_where_it_is_cut(read):
    long = making.pdf(*(f"Page {number}\nCafé" for number in range(1, 2001)))
    assert read(long, "pdf", characters=12) == FileText("Page 1\nCafé\n\nPage 2\nCafé", "file", pages=2000)
    text = "\n\n".join(f"Page {number}\nCafé" for number in range(1, 501))
    assert read(long, "pdf") == FileText(text, "file", "Only the first 500 of 2,000 pages were read.", 2000)


def test_what_was_typed_into_a_form_is_read(read):
    typed = making.stream(making.printing("Ann Example"), "/Subtype /Form /BBox [0 0 612 792]")
    field = "<< /Subtype /Widget /FT /Tx /F 4 /Rect [0 -20 612 772] /AP << /N 4 0 R >> >>"
    form = making.printed([making.printing("Tenant")], f"/MediaBox [0 0 612 792] /Annots [{field}]", typed)
    assert read(form, "pdf").text == "Tenant Ann Example"


def test_scanned_pages_are_recognised_or_named_as_left_out(read, mac):
    mixed = joined(making.pdf("Lease", ""), making.scan(WORDS), making.pdf("Signed"))
    found = read(mixed, "pdf", mac)
    assert (found.text, found.left_out, found.pages) == (f"Lease\n\n{WORDS}\n\nSigned", None, 4)
    assert found.source == ("vision" if sys.platform == "darwin" else "tesseract")
    assert read(mixed, "pdf") == FileText("Lease\n\nSigned", "file", f"Scanned pages were not read. {NO_OCR}", 4)


def test_only_so_many_scanned_pages_are_read(read, mac):
    found = read(joined(making.scan(*[WORDS] * 16), making.pdf("Signed")), "pdf", mac)
    assert found.text.split("\n\n") == [WORDS] * 15 + ["Signed"]
    assert found.left_out == "Only the first 15 scanned pages were read. Ask for others as pictures."


def test_a_missing_engine_is_not_a_bad_file(read, mac):
    assert (converters.ocr_problem(mac), converters.ocr_problem(Mac())) == (None, NO_OCR)
    for data, kind, engine in ((making.scan(WORDS), "pdf", None), (making.picture(WORDS), "picture", "/no/such")):
        with pytest.raises(Unavailable, match="tesseract"):
            read(data, kind, structs.replace(mac, ocr=engine))


def test_a_gigantic_page_is_drawn_small_and_a_gigantic_scan_is_not_drawn(read, file, mac):
    vast = making.printed(["0 0 9 9 re f"], "/MediaBox [0 0 900000 900000]")
    assert read(vast, "pdf", mac).text == ""
    assert max(Image.open(io.BytesIO(converters.page_picture(mac, file(vast), 1, 99_000)[0])).size) in (1568, 1569)
    entries = "/Subtype /Image /Width 10001 /Height 10000 /ColorSpace /DeviceGray /BitsPerComponent 1"
    heavy = making.printed(["612 0 0 792 0 0 cm /X Do"], extra=making.stream("0", entries))
    assert read(heavy, "pdf", mac).left_out == "A scanned page of over 100 million pixels was not read."
    with pytest.raises(UnsafeMedia, match="100 million"):
        converters.page_picture(mac, file(heavy), 1, 99_000)


def test_word_gives_tables_headers_and_each_text_box_once(read):
    from docx import Document
    from docx.oxml import parse_xml
    from docx.oxml.ns import nsdecls

    document = Document()
    document.sections[0].header.paragraphs[0].text = "Lease"
    document.sections[0].footer.paragraphs[0].text = "Initials"
    document.add_paragraph("Rent < 900 & due")
    document.add_picture(io.BytesIO(making.picture("")))
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Deposit", "1800"), strict=True):
        cell.text = text
    box = "<w:txbxContent><w:p><w:r><w:t>No pets</w:t></w:r></w:p></w:txbxContent>"
    spaces = f'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" {nsdecls("w")}'
    both = f"<mc:AlternateContent {spaces}><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    document.add_paragraph().add_run().element.append(parse_xml(both + "</mc:AlternateContent>"))
    document.add_comment(document.paragraphs[0].runs, "Too much", "Ann")
    text = "Lease\nRent < 900 & due\nDeposit\t1800\nNo pets\nInitials\nComment by Ann: Too much"
    assert read(saved(document), "word") == FileText(text, "file")


def test_excel_gives_every_sheet_but_a_vast_one(read):
    costs = {"A1": "Due", "C1": datetime.date(2027, 3, 5), "A3": 1800, "B3": 0.1 + 0.2}
    book = making.workbook(Costs=costs, Empty={}, Vast={"A1": "a", "XFD1048576": "z"}, Notes={"A1": "Zoë"})
    text = "Sheet: Costs\nDue\t\t2027-03-05\n1800\t0.3\n\nSheet: Empty\n\nSheet: Vast\n\nSheet: Notes\nZoë"
    assert read(book, "excel") == FileText(text, "file", "A sheet that spans over 100 million cells was not read.")


def test_powerpoint_gives_tables_groups_and_notes(read):
    from pptx import Presentation

    deck = Presentation(io.BytesIO(making.pptx("Plan\vfor May")))
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    table = slide.shapes.add_table(1, 2, 0, 0, 99, 99).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Boat", "40"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    slide.shapes.add_picture(io.BytesIO(making.picture("")), 0, 0)
    slide.notes_slide.notes_text_frame.text = "Smile"
    assert read(saved(deck), "powerpoint").text == "Slide 1\nPlan\nfor May\n\nSlide 2\nBoat\t40\nGrouped\nNotes: Smile"


INVITATION = """BEGIN:VCALENDAR
BEGIN:VEVENT
SUMMARY:Dinner at Zoë's
DTSTART;TZID=Europe/Paris:20270305T190000
DTEND:20270305T210000Z
RRULE:FREQ=WEEKLY
LOCATION:1 Example St\\, Paris
ORGANIZER;CN=Ann:mailto:ann@example.com
ATTENDEE:mailto:bob@example.com
DESCRIPTION:Bring\\nwi
 ne
END:VEVENT
BEGIN:VEVENT
STATUS:CANCELLED
DTSTART:soon
DTEND;VALUE=DATE:20270308
END:VEVENT
END:VCALENDAR
"""
CARDS = """BEGIN:VCARD
VERSION:2.1
N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:M=C3=BCller;Zo=
=C3=AB
TEL;CELL:202-555-0142
PHOTO;ENCODING=BASE64;JPEG:AAAA
 AAAA

END:VCARD
BEGIN:VCARD
VERSION:3.0
N:Example;René;;;
FN:René Example
ORG:Harbor, Inc;
item1.ADR;type=pref:;;1 Example St;Springfield;IL;62701;
item1.X-ABLabel:_$!<Cabin>!$_
END:VCARD
"""


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_invitations_and_cards(read, encoding, end):
    assert read(INVITATION.replace("\n", end).encode(encoding), "calendar") == FileText(
        "Event: Dinner at Zoë's\nStarts: 2027-03-05 19:00 Europe/Paris\nEnds: 2027-03-05 21:00 UTC\n"
        "Repeats: FREQ=WEEKLY\nPlace: 1 Example St, Paris\nOrganizer: Ann <ann@example.com>\n"
        "Attendee: bob@example.com\nDescription: Bring\nwine\n\nStatus: cancelled\nEnds: 2027-03-07",
        "file",
        "A damaged line of this invitation was not read.",
    )
    assert read(CARDS.replace("\n", end).encode(encoding), "card").text == (
        "Name: Zoë Müller\nPhone (cell): 202-555-0142\n\n"
        "Name: René Example\nCompany: Harbor, Inc\nAddress (cabin): 1 Example St, Springfield, IL 62701"
    )


@pytest.mark.parametrize(
    "damage",
    [
        "a line without a colon",
        "PHOTO;ENCODING=b:A",
        "NOTE;CHARSET=nonsense;ENCODING=QUOTED-PRINTABLE:=C3",
        "END:VEVENT",
    ],
)
def test_a_damaged_line_of_a_card_costs_only_that_line(read, damage):
    found = read(CARDS.replace("TEL;", f"{damage}\nTEL;").encode(), "card")
    assert found == FileText(read(CARDS.encode(), "card").text, "file", "A damaged line of this card was not read.")


def test_a_card_that_was_cut_short_is_read_as_far_as_it_goes(read):
    found = read(CARDS.removesuffix("END:VCARD\n").encode(), "card")
    assert found == FileText(read(CARDS.encode(), "card").text, "file", "A card has no end, so it may be incomplete.")
    with pytest.raises(UnsafeMedia):
        read(b"no card at all", "card")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Name;Betrag\nMüller;12,50 €"),
        ("cp1251", "Имя;Сумма\nИван;500"),
        ("cp932", "名前,金額\n田中,500"),
        ("gbk", "姓名,金额\n张三,500"),
        ("utf-16", "name,city\nJosé,Paris"),
        ("utf-16-be", "name,city\nJosé,Paris"),
        ("utf-8", ""),
    ],
)
def test_text_in_the_encodings_that_people_use(read, encoding, text):
    assert read(text.replace("\n", "\r\n").encode(encoding), "text") == FileText(text, "file")


def test_long_text_is_cut_and_says_so_only_to_whoever_gets_that_far(read):
    long = ("a" * 999_999 + "éz").encode()
    assert read(long, "text", characters=1_000_000).left_out is None
    assert read(long, "text") == FileText("a" * 999_999 + "é", "file", "Only the first 1,000,000 characters were read.")


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(drawn(WORDS).rotate(90, expand=True), "JPEG", exif=exif)


def shaded():
    shadow = Image.linear_gradient("L").rotate(90).resize((1200, 400)).point(lambda level: 70 + level * 0.7)
    return saved(ImageChops.multiply(drawn(WORDS, mode="L"), shadow), "JPEG")


@pytest.mark.parametrize(
    "make",
    [
        *(lambda kind=kind: making.picture(WORDS, kind) for kind in ("GIF", "WEBP", "HEIC")),
        turned,
        shaded,
        lambda: saved(drawn(WORDS, ink="white", paper=(255, 255, 255, 0), mode="RGBA"), "PNG"),
        lambda: saved(drawn(WORDS, paper=(0, 0, 0, 0), mode="RGBA"), "PNG"),
    ],
)
def test_the_words_in_a_picture(read, mac, make, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    found = read(make(), "picture", mac)
    assert (found.text, found.left_out, [path.name for path in tmp_path.iterdir()]) == (WORDS, None, ["file"])


def test_a_tall_dark_screenshot_is_read_whole_and_cut_only_between_lines(read, mac):
    screen = Image.new("RGB", (800, 4900))
    draw = ImageDraw.Draw(screen)
    for index, top in enumerate(range(110, 4800, 240)):
        draw.rounded_rectangle((40, top, 760, top + 120), 50, ("#262629", "#0a84ff")[index % 2])
        draw.text((90, top + 30), WORDS, "white", ImageFont.load_default(44))
    assert read(saved(screen, "PNG"), "picture", mac).text.splitlines() == [WORDS] * 20
    strips = list(ocr.strips(screen))
    assert (len(strips), sum(strip.height for strip in strips)) == (4, 4900)
    assert [len(strip.crop((0, 0, 800, 1)).getcolors()) for strip in strips] == [1] * 4


def test_the_large_letters_of_a_sign(read, mac):
    sign = Image.new("RGB", (1200, 900), "white")
    ImageDraw.Draw(sign).text((90, 200), "SALE", "black", ImageFont.load_default(400), stroke_width=8)
    assert read(saved(sign, "JPEG"), "picture", mac).text == "SALE"


def test_gravel_has_no_words_and_further_frames_are_named(read, mac):
    gravel = Image.frombytes("L", (80, 60), random.Random(1).randbytes(4800)).resize((800, 600))
    found = read(saved(gravel, "GIF", save_all=True, append_images=[drawn(WORDS, (800, 600))]), "picture", mac)
    assert (found.text, found.left_out) == ("", "Only the first frame of this picture was read.")


def entity_bomb(xml):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    return xml.replace(b"?>", f'?><!DOCTYPE d [<!ENTITY e0 "ha">{entities}]>'.encode(), 1).replace(b"BOMB", b"&e10;")


def zipped(sizes):
    """The sizes are only declared, since nothing may be unpacked before they are checked."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, size in sizes.items():
            archive.writestr(name, b"")
            archive.getinfo(name).file_size = size
    return file.getvalue()


LOCK = f"<< /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >>"


@pytest.mark.parametrize(
    ("kind", "make", "cause"),
    [
        ("word", lambda: repacked(making.docx(""), "word/document.xml", lambda xml: xml + b" " * (50 << 20)), "unpack"),
        ("excel", lambda: zipped({"big.bin": 301 << 20}), "unpack"),
        ("powerpoint", lambda: zipped(dict.fromkeys(map(str, range(10_001)), 0)), "unpack"),
        ("word", lambda: repacked(making.docx("BOMB"), "word/document.xml", entity_bomb), "damaged"),
        ("excel", lambda: repacked(making.xlsx("BOMB"), "xl/sharedStrings.xml", entity_bomb), "damaged"),
        ("excel", lambda: b"\xd0\xcf\x11\xe0" + bytes(50 << 20), "50 MiB"),
        ("word", lambda: b"\xd0\xcf\x11\xe0", "locked"),
        ("pdf", lambda: making.printed([""], extra=LOCK, trailer="/Encrypt 4 0 R /ID [<00> <00>]"), "locked"),
        ("pdf", lambda: b"%PDF-", "damaged"),
        ("text", lambda: zlib.compress(making.picture(WORDS)) + bytes(999), "not text"),
        ("card", lambda: making.card("a" * (10 << 20)), "10 MiB"),
        ("picture", lambda: saved(Image.new("1", (10_001, 10_000)), "PNG"), "100 million"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, kind, make, cause):
    with pytest.raises(UnsafeMedia, match=cause):
        read(make(), kind, Mac(ocr="unused"))


def test_the_background_is_last_in_line_and_holds_nobody_up(read, file, monkeypatch):
    report = "import os; print('head'); print('0\\t' * 10 + '99\\t%s,%s' % (os.nice(0), os.getenv('OMP_THREAD_LIMIT')))"
    engine = file(f"#!{sys.executable}\nimport sys; sys.stdin.buffer.read(); {report}".encode(), "engine")
    engine.chmod(0o700)
    monkeypatch.setattr(converters, "_AT_ONCE", None)
    monkeypatch.setattr(converters, "_TEXT_TIMEOUT", 0)
    assert read(making.picture(""), "picture", Mac(ocr=str(engine)), background=True).text in ("19,1", "20,1")


def test_a_child_that_swells_is_stopped_where_the_system_would_let_it(tmp_path, monkeypatch):
    script = "import resource, sys; from imessage_hub.macos import decode; resource.setrlimit = lambda *_: None;"
    script += "decode._MEMORY = 1 << 20; decode.main(*sys.argv[1:])"
    monkeypatch.setattr(converters, "own_program", lambda _: (sys.executable, "-c", script))
    monkeypatch.setattr(converters, "_TEXT_TIMEOUT", 10)
    os.mkfifo(tmp_path / "endless")
    with pytest.raises(UnsafeMedia, match="2 GiB of memory"):
        converters.text_of(Mac(), tmp_path / "endless", "text", characters=1)


def test_a_page_as_a_picture(read, file, mac):
    lease = file(making.pdf("Lease", WORDS), "lease.pdf")
    data, mime_type = converters.page_picture(mac, lease, 2, 145_000)
    assert (mime_type, read(data, "picture", mac).text) == ("image/jpeg", WORDS)
    assert len(converters.page_picture(mac, lease, 2, 5_000)[0]) <= 5_000
    with pytest.raises(BadArgument, match="has 2 pages"):
        converters.page_picture(mac, lease, 3, 145_000)


def test_a_frame_as_a_picture(read, file, mac):
    clip = file(making.filmed("Before", WORDS, rotation=-90), "clip.mp4")
    for seconds, words in ((0.9, "Before"), (2, WORDS)):
        data, mime_type = converters.frame_picture(mac, clip, seconds, 145_000)
        assert (mime_type, read(data, "picture", mac).text) == ("image/jpeg", words)
        assert Image.open(io.BytesIO(data)).crop((0, 0, 600, 200)).convert("L").getextrema()[0] < 50  # upright
    with pytest.raises(BadArgument, match="is 2 seconds long"):
        converters.frame_picture(mac, clip, 2.5, 145_000)
    with pytest.raises(UnsafeMedia, match="Only MP4"):
        converters.frame_picture(mac, file(b"ffconcat version 1.0\nfile clip.mp4\n", "list.mp4"), 0, 145_000)
