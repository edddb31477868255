"""The Attachments table of docs/limits.md. tests/files has the limits of each format."""

import base64
import io
import sys

import pytest
from PIL import Image

from imessage_hub.macos import converters
from imessage_hub.macos.system import Mac
from tests.files.making import saved
from tests.world import ANN, ToolError, eventually

MIB = 1 << 20


def add(world, name, data):
    row = world.store.add(world.ann, None, ANN, files={name: data})
    return row.id, f"/v1/media/at_0_{row.guid}"


def test_mcp_gives_25_mib_and_rest_gives_more(world, api):
    number, _ = add(world, "most.bin", bytes(25 * MIB))
    assert (
        len(base64.b64decode(api.tool("get_attachment_payload", message_id=number, original=True)["base64"]))
        == 25 * MIB
    )
    number, route = add(world, "more.bin", bytes(25 * MIB + 1))
    with pytest.raises(ToolError, match="over 25 MiB"):
        api.text("get_attachment_payload", message_id=number, original=True)
    assert len(api.get(f"{route}/content").content) == 25 * MIB + 1


def test_a_picture_is_read_up_to_16384_px_and_shrunk_to_1568(world, api):
    _, most = add(world, "most.png", saved(Image.new("1", (16_384, 64)), "PNG"))
    assert Image.open(io.BytesIO(api.get(f"{most}/preview").content)).width == 1568
    _, more = add(world, "more.png", saved(Image.new("1", (16_385, 64)), "PNG"))
    assert "16,384 pixels a side" in api.get(f"{more}/preview").text


def test_a_small_plain_picture_keeps_up_to_2000_px(world, api):
    routes = [add(world, "wide.png", saved(Image.new("L", (width, 8)), "PNG"))[1] for width in (2000, 2001)]
    assert [Image.open(io.BytesIO(api.get(f"{route}/preview").content)).width for route in routes] == [2000, 1568]


def test_an_uploaded_animation_has_at_most_500_frames(api):
    frames = [Image.new("L", (1, 1), 255 * (number % 2)) for number in range(501)]
    most, more = (saved(frames[0], "GIF", save_all=True, append_images=frames[1:count]) for count in (500, 501))
    assert api.upload("most.gif", most, "image/gif").status_code == 201
    assert "500 frames" in api.upload("more.gif", more, "image/gif").text


@pytest.mark.parametrize("mime_type", ["video/3gpp", None])
def test_a_frame_of_a_3gp_video_is_shown(world, api, mime_type):
    """It is H.263, as old phones send it: a red second and then a blue one."""
    av, file = pytest.importorskip("av"), io.BytesIO()
    with av.open(file, "w", format="3gp") as movie:
        track = movie.add_stream("h263", rate=5, width=176, height=144)
        frames = [Image.new("RGB", (176, 144), colour) for colour in ("red", "blue") for _ in range(5)]
        for frame in (*map(av.VideoFrame.from_image, frames), None):
            movie.mux(track.encode(frame))
    assert file.getvalue()[4:11] == b"ftyp3gp"
    _, route = add(world, "clip.3gp", file.getvalue())
    world.store.db.execute("UPDATE attachment SET mime_type = ?", (mime_type,))
    for seconds, colour in ((0, (255, 0, 0)), (1, (0, 0, 255))):
        shown = api.get(f"{route}/preview", params={"picture_at": seconds})
        assert shown.headers["content-type"] == "image/jpeg", shown.text
        assert Image.open(io.BytesIO(shown.content)).getpixel((88, 72)) == pytest.approx(colour, abs=16)


def test_search_keeps_the_first_200000_characters_of_a_file(world):
    add(world, "long.txt", b"walrus".rjust(200_000) + b" narwhal")
    api = world.serve(IMESSAGE_INDEX_FILES="true")
    eventually(lambda: api.tool("search_messages", query="walrus"), 60)
    assert api.tool("search_messages", query="narwhal") == []


def test_a_child_that_takes_too_long_is_stopped(world, api, monkeypatch):
    monkeypatch.setattr(converters, "_TEXT_TIMEOUT", 0.001)
    _, route = add(world, "notes.txt", b"some notes")
    assert "so it was stopped" in api.get(f"{route}/text").text


@pytest.mark.parametrize(
    ("installed", "used"), [("deu eng fra spa", "eng+deu+fra+spa"), ("deu eng fra ita spa", "eng")]
)
def test_tesseract_is_given_four_languages_or_only_english(tmp_path, installed, used):
    """The stand-in for tesseract reads, in any picture, the languages that it was given."""
    engine, picture = tmp_path / "tesseract", tmp_path / "picture.png"
    engine.write_text(
        f"#!{sys.executable}\nimport sys\nsys.stdin.buffer.read()\nprint('head')\n"
        f"if '-l' in sys.argv: print('0\\t' * 10 + '99\\t' + sys.argv[sys.argv.index('-l') + 1])\n"
        f"else: print(*{installed.split()}, sep='\\n')\n"
    )
    engine.chmod(0o700)
    Image.new("L", (400, 200)).save(picture)
    assert converters.text_of(Mac(ocr=str(engine)), picture, "picture", characters=99).text == used
