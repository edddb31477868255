"""Small, valid files for the demo's attachments."""

import io
import math
import struct
from collections.abc import Sequence
from pathlib import Path


def heic_photo() -> bytes:
    """The picture of `photo`. Encoding HEIC needs a library that the program does not depend on."""
    return Path(__file__).with_name("lake.heic").read_bytes()


def photo(kind: str = "JPEG", size: tuple[int, int] = (960, 640)) -> bytes:
    """A lake under hills."""
    from PIL import Image, ImageDraw, ImageOps

    image = ImageOps.colorize(Image.linear_gradient("L").resize((960, 640)), "#4f8fd9", "#ffe3b3")
    draw = ImageDraw.Draw(image)
    draw.ellipse((650, 150, 780, 280), fill="#fff6d8")
    draw.polygon([(0, 440), (210, 210), (400, 380), (560, 270), (800, 440)], fill="#46656b")
    draw.rectangle((0, 440, 960, 640), fill="#2f6f9f")
    encoded = io.BytesIO()
    image.resize(size).save(encoded, kind)
    return encoded.getvalue()


def receipt(lines: Sequence[str]) -> bytes:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (720, 560), "#b9a88f")
    draw = ImageDraw.Draw(image)
    draw.rectangle((60, 40, 660, 520), fill="#fbfaf6")
    draw.multiline_text((110, 100), "\n".join(lines), fill="#222", font_size=44, spacing=56)
    encoded = io.BytesIO()
    image.save(encoded, "JPEG")
    return encoded.getvalue()


def spoken_note() -> bytes:
    """A synthetic voice says: The spare key is under the blue flowerpot."""
    return Path(__file__).with_name("voice.caf").read_bytes()


def voice_note(seconds: float) -> bytes:
    """A hum, as 16-bit PCM in a CAF file."""
    rate = 8000
    samples = [round(3000 * math.sin(2 * math.pi * 200 * n / rate)) for n in range(round(seconds * rate))]
    data = struct.pack(f">I{len(samples)}h", 0, *samples)
    description = struct.pack(">d4s5I", rate, b"lpcm", 0, 2, 1, 1, 16)
    chunks = (struct.pack(">4sq", kind, len(body)) + body for kind, body in ((b"desc", description), (b"data", data)))
    return b"caff\0\1\0\0" + b"".join(chunks)


def pdf(lines: Sequence[str]) -> bytes:
    """One page. The lines must be ASCII without brackets."""
    content = "BT /F1 12 Tf 16 TL 72 740 Td " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R "
        "/Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    document, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(document):010} 00000 n \n"
        document += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{document}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{len(document)}\n%%EOF\n".encode()
