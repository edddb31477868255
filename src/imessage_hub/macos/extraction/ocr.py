"""The words in a picture: by Apple's Vision on a Mac, and by tesseract elsewhere."""

import io
import subprocess
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path

from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from imessage_hub.core.errors import Unavailable
from imessage_hub.macos.extraction import Reading
from imessage_hub.macos.pictures import open_picture

_PIXELS = 13_000_000
"""A larger picture is scaled down to this, which is a little more than a phone's photo."""
_MAX_LANGUAGES = 4
_SURE = 60
"""The confidence, out of 100, below which a line from tesseract is usually grass or gravel."""


def picture(path: Path, reading: Reading) -> Iterator[str]:
    image = open_picture(path)
    # The further frames of a phone's photo are its depth and brightness maps.
    if image.format not in ("MPO", "HEIF") and getattr(image, "is_animated", False):
        reading.leave_out("Only the first frame of this picture was read.")
    if (scale := (_PIXELS / (image.width * image.height)) ** 0.5) < 1:
        image.thumbnail((image.width * scale, image.height * scale), reducing_gap=1)
    yield recognise(_opaque(ImageOps.exif_transpose(image)), reading)


def recognise(image: Image.Image, reading: Reading) -> str:
    if reading.ocr == "vision":
        reading.result.source = "vision"
        return "\n".join(line for strip in strips(image) for line in _vision(strip))
    reading.result.source = "tesseract"
    lines = list(_tesseract(reading.ocr, _dark_on_light(image)))
    # The thick letters of a sign pass for background, but can be read from afar.
    return "\n".join(lines or _tesseract(reading.ocr, image.convert("L").reduce(1 + max(image.size) // 800)))


def strips(image: Image.Image) -> Iterator[Image.Image]:
    """Vision shrinks what it is given, so a scrolling screenshot is cut up, between its lines."""
    top, height = 0, max(2 * image.width, 1000)
    while image.height - top > height * 1.25:
        rows = range(top + height - 200, top + height)
        cut = min(rows, key=lambda y: image.crop((0, y, image.width, y + 1)).entropy())
        yield image.crop((0, top, image.width, cut))
        top = cut
    yield image.crop((0, top, image.width, image.height))


def _opaque(image: Image.Image) -> Image.Image:
    """A sticker's letters may be white, so the background is chosen to contrast with them."""
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    seen = ImageStat.Stat(image.convert("L"), image.getchannel("A"))
    flat = Image.new("RGB", image.size, "black" if seen.sum[0] > 160 * seen.count[0] else "white")
    flat.paste(image, mask=image)
    return flat


def _vision(image: Image.Image) -> list[str]:
    import objc
    import Vision

    with objc.autorelease_pool():
        request = Vision.VNRecognizeTextRequest.alloc().init()
        request.setRecognitionLevel_(Vision.VNRequestTextRecognitionLevelAccurate)
        if request.respondsToSelector_("setAutomaticallyDetectsLanguage:"):  # macOS 13
            request.setAutomaticallyDetectsLanguage_(True)
        handler = Vision.VNImageRequestHandler.alloc().initWithData_options_(_encoded(image, "TIFF"), None)
        answer = handler.performRequests_error_([request], None)
        if not (answer[0] if isinstance(answer, tuple) else answer):  # PyObjC has returned both shapes
            raise Unavailable("Apple's Vision could not read this picture. Try again, or look at the picture itself.")
        return [str(best.string()) for found in request.results() or () for best in found.topCandidates_(1)]


def _tesseract(program: str, image: Image.Image) -> Iterator[str]:
    # Mode 1 also finds which way up a scanned page is.
    arguments = "stdin", "stdout", "-l", _languages(program), "--psm", "1", "-c", "tessedit_create_tsv=1"
    table = _run(program, *arguments, stdin=_encoded(image, "PPM"))
    rows = [row.split("\t") for row in table.split("\n")[1:]]
    # Columns 1 to 4 name a word's line, 10 is its confidence and 11 its text.
    for _, line in groupby((row for row in rows if len(row) == 12 and row[11].strip()), lambda row: row[1:5]):
        words = [(row[11], float(row[10])) for row in line]
        text = " ".join(word for word, _ in words)
        letters = sum(map(str.isalnum, text))
        confidence = sum(len(word) * score for word, score in words) / sum(len(word) for word, _ in words)
        if letters and confidence >= (_SURE if letters > 3 else 90):
            yield text


def _dark_on_light(image: Image.Image) -> Image.Image:
    """Ink is whatever differs from its surroundings. That evens out shadows, dark mode and coloured bubbles."""
    grey = image.convert("L")
    around = grey.reduce(max(4, min(grey.size) // 100)).filter(ImageFilter.MedianFilter(9))
    # At the side of a bubble there are two backgrounds, and neither is ink.
    darkest = around.filter(ImageFilter.MinFilter(5)).resize(grey.size, Image.Resampling.BILINEAR)
    lightest = around.filter(ImageFilter.MaxFilter(5)).resize(grey.size, Image.Resampling.BILINEAR)
    ink = ImageChops.lighter(ImageChops.subtract(darkest, grey), ImageChops.subtract(grey, lightest))
    return ink.point(lambda level: max(0, 255 - 2 * level))


@cache
def _languages(program: str) -> str:
    """Each language costs time. A few were chosen by the owner; many are a package of them all."""
    installed = [name for name in _run(program, "--list-langs").splitlines()[1:] if name not in ("osd", "equ", "snum")]
    installed.sort(key=lambda name: name != "eng")
    return "+".join(installed if len(installed) <= _MAX_LANGUAGES else installed[:1])


def _run(*command: str, stdin: bytes = b"") -> str:
    # Not `system.run`: tesseract must stay in this process group, so that a timeout ends it too.
    try:
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout.decode(errors="replace")
    except (OSError, subprocess.CalledProcessError):
        raise Unavailable("tesseract failed. Check that `tesseract --list-langs` names a language.") from None


def _encoded(image: Image.Image, kind: str) -> bytes:
    encoded = io.BytesIO()
    image.save(encoded, kind)
    return encoded.getvalue()
