"""Opening and shrinking pictures. Only `heif_size` and `refuse_if_huge` are safe outside the child process."""

import io
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from imessage_hub.core.errors import UnsafeMedia

if TYPE_CHECKING:
    from PIL.Image import Image

_MAX_SIDE, _MAX_FRAMES, MAX_PIXELS = 16_384, 500, 100_000_000
LONGEST_SIDE = 1568
"""Models scale anything larger down to about this."""
_MODELS_READ = ("JPEG", "PNG", "WEBP")
_HARMLESS = {"jfif", "jfif_version", "jfif_unit", "jfif_density", "dpi", "gamma", "srgb", "transparency"}


def heif_size(path: Path) -> tuple[int, int] | None:
    """The largest size that a HEIF file declares; None for any other file."""
    with path.open("rb") as file:
        head = file.read(1 << 18)
    if head[4:8] != b"ftyp" or head[8:12] == b"avif":
        return None
    boxes = re.findall(rb"\0\0\0\x14ispe\0{4}(.{4})(.{4})", head, re.DOTALL)
    return max(((int.from_bytes(width), int.from_bytes(height)) for width, height in boxes), default=(0, 0))


def refuse_if_huge(width: int, height: int, frames: int = 1) -> None:
    if max(width, height) > _MAX_SIDE or frames > _MAX_FRAMES or width * height * frames > MAX_PIXELS:
        raise UnsafeMedia("A picture may have at most 16,384 pixels a side, 500 frames and 100 million pixels.")


def open_picture(path: Path) -> "Image":
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None  # refuse_if_huge is the limit
    formats = ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "ICO"]  # not EPS, which runs a program
    if heif_size(path) is not None:
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats = ["HEIF"]
    image = Image.open(path, formats=formats)
    refuse_if_huge(*image.size)
    return image


def check(path: Path) -> bytes:
    image = open_picture(path)
    refuse_if_huge(*image.size, getattr(image, "n_frames", 1))
    image.draft("RGB", (64, 64))
    image.load()
    return b""


def small(path: Path, max_bytes: str) -> bytes:
    """The picture in at most `max_bytes`, or with 0 as a JPEG of its full size."""
    image = open_picture(path)
    limit = int(max_bytes)
    if not limit:
        return as_jpeg(image, sys.maxsize, max(image.size), quality=92)
    if image.format in _MODELS_READ and path.stat().st_size <= limit and max(image.size) <= 2000:
        image.load()  # a PNG's metadata can follow its pixels
        if image.info.keys() <= _HARMLESS:
            return f"image/{image.format.lower()}\n".encode() + path.read_bytes()
    return as_jpeg(image, limit)


def as_jpeg(image: "Image", limit: int, side: int = LONGEST_SIDE, quality: int = 72) -> bytes:
    """The type, a newline and at most `limit` bytes of picture."""
    from PIL import Image, ImageOps

    image.thumbnail((side, side))
    upright = ImageOps.exif_transpose(image).convert("RGBA")
    flat = Image.new("RGB", upright.size, "white")  # a new image carries no metadata
    flat.paste(upright, mask=upright)
    while True:
        encoded = io.BytesIO()
        flat.save(encoded, "JPEG", quality=quality)
        if encoded.tell() <= limit:
            return b"image/jpeg\n" + encoded.getvalue()
        shrink = 0.95 * (limit / encoded.tell()) ** 0.5
        flat = flat.resize((max(1, int(flat.width * shrink)), max(1, int(flat.height * shrink))))
