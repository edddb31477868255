"""Vision and AVFoundation, tried on a real Mac."""

import io
from pathlib import Path

import pytest
from PIL import Image

from imessage_hub.core.errors import BadArgument
from imessage_hub.core.model import FileText
from imessage_hub.macos import converters
from imessage_hub.macos.system import run
from tests.files import making

pytestmark = pytest.mark.mac

WORDS = "Harbor Hardware receipt"
CLIP = Path(__file__).with_name("turned.mp4")
"""Made elsewhere by `making.filmed("Before", WORDS, rotation=-90)`, since a Mac has no library for that."""


@pytest.fixture
def read(world, tmp_path):
    def text_of(data, kind="picture", **options):
        (tmp_path / "file").write_bytes(data)
        return converters.text_of(world.hub.mac, tmp_path / "file", kind, characters=999, **options)

    return text_of


def test_vision_reads_pictures_and_scans(read):
    assert read(making.picture(WORDS)) == FileText(WORDS, "vision")
    assert read(making.picture("")) == FileText("", "vision")
    assert read(making.scan(WORDS), "pdf") == FileText(WORDS, "vision", pages=1)


def test_vision_reads_a_heic_photo_in_the_background(read, world, tmp_path):
    png, heic = tmp_path / "photo.png", tmp_path / "photo.heic"
    png.write_bytes(making.picture(WORDS))
    assert run(world.hub.mac.sips, "-s", "format", "heic", str(png), "--out", str(heic), timeout=60).code == 0
    assert read(heic.read_bytes(), background=True) == FileText(WORDS, "vision")


def test_avfoundation_gives_an_upright_frame(read, world):
    for seconds, words in ((0.9, "Before"), (2, WORDS)):
        data, mime_type = converters.frame_picture(world.hub.mac, CLIP, seconds, 145_000)
        assert (mime_type, Image.open(io.BytesIO(data)).size, read(data).text) == ("image/jpeg", (1200, 400), words)
    with pytest.raises(BadArgument, match="is 2 seconds long"):
        converters.frame_picture(world.hub.mac, CLIP, 2.5, 145_000)
