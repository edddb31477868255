"""One attachment's text or picture, on request, through each surface."""

import base64
import io
import os

import pytest
from PIL import Image

import imessage_hub
from imessage_hub.simulator import media
from tests.files import making, speaking
from tests.world import ANN, ToolError, error_of


def add(world, name, data, text=None, **more):
    row = world.store.add(world.ann, text, ANN, files={name: data}, **more)
    return row.id, f"/v1/media/at_0_{row.guid}"


def test_a_picture_gives_its_words_on_every_surface(world, api, monkeypatch):
    number, route = add(world, "IMG_1.png", making.picture("Pelican Hardware"))
    result = api.result("get_attachment_payload", message_id=number)
    assert result["content"][-1]["type"] == "image"
    payload = api.tool("get_attachment_payload", message_id=number)
    assert (payload["text"], payload["text_source"]) == ("Pelican Hardware", "tesseract")
    assert "text" not in api.tool("get_attachment_payload", message_id=number, transcribe=False)
    assert api.ok(f"{route}/text")["source"] == "tesseract"
    assert 'read by Tesseract\n"Pelican Hardware"' in world.cli("attachment", number).stdout.replace("\n ", "\n")
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    with imessage_hub.connect(demo=True) as hub:
        assert hub.attachment(number).text.text == "Pelican Hardware"


def test_speech_is_transcribed_unless_apple_has(world, models_dir):
    api, voice = world.serve(IMESSAGE_MODELS_DIR=str(models_dir)), media.spoken_note()
    ours, apples = add(world, "Audio Message.caf", voice)[0], add(world, "Audio Message.caf", voice, transcript="hi")[0]
    heard = api.tool("get_attachment_payload", message_id=ours, transcribe=True, with_segments=True)
    assert "spare key" in heard["transcription"]
    assert (heard["transcription_source"], heard["language"], heard["segments"][0]["start"] < 1) == (
        "whisper",
        "en",
        True,
    )
    kept = api.tool("get_attachment_payload", message_id=apples, transcribe=True)
    assert (kept["transcription"], kept["transcription_source"]) == ("hi", "apple")
    assert "spare key" in world.cli("transcribe", ours, IMESSAGE_MODELS_DIR=str(models_dir)).stdout


def test_a_missing_engine_names_its_cure(world, api):
    number, route = add(world, "Audio Message.caf", speaking.voice_note("hello"))
    with pytest.raises(ToolError, match="imessage models install"):
        api.tool("get_attachment_payload", message_id=number, transcribe=True)
    assert "imessage models install" in api.blocks("get_attachment_payload", message_id=number)[1]
    assert error_of(api.get(f"{route}/text")) == (503, "unavailable")
    picture = add(world, "a.png", making.picture("words"))[0]
    assert "tesseract" in world.cli("attachment", picture, status=1, PATH=str(world.home)).stderr


def test_a_page_and_a_frame_come_as_pictures(world, api):
    lease, route = add(world, "lease.pdf", making.pdf("first", "second"))
    film, film_route = add(world, "IMG_2.mp4", making.video("Pelican"))
    for arguments in ({"message_id": lease, "picture_at": 2}, {"message_id": film}):
        block = api.result("get_attachment_payload", **arguments)["content"][-1]
        assert Image.open(io.BytesIO(base64.b64decode(block["data"]))).width > 100
    assert api.get(f"{route}/preview", params={"picture_at": 2}).content != api.get(f"{route}/preview").content
    assert api.get(f"{film_route}/preview").headers["content-type"] == "image/jpeg"
    with pytest.raises(ToolError, match="2 pages"):
        api.tool("get_attachment_payload", message_id=lease, picture_at=3)
    sheet = add(world, "costs.xlsx", making.xlsx("rent"))[0]
    for has, ids in {"pdf": [lease], "document": [sheet, lease], "video": [film]}.items():
        assert [one["msg_id"] for one in api.tool("search_messages", has=has)] == ids


def test_saving_gives_the_original(world, tmp_path):
    photo, large = media.photo("JPEG", (4032, 3024)), os.urandom(33 << 20)
    for name, data in {"IMG_3.jpeg": photo, "film.mov": large}.items():
        world.cli("attachment", add(world, name, data)[0], "-o", tmp_path / name)
        assert (tmp_path / name).read_bytes() == data
    world.cli("attachment", add(world, "big.png", media.photo("PNG", (2400, 1800)))[0], "-o", tmp_path / "big.jpg")
    assert ((saved := Image.open(tmp_path / "big.jpg")).format, saved.size) == ("JPEG", (2400, 1800))
    world.cli("attachment", add(world, "gone.jpg", None)[0], "-o", tmp_path / "gone.jpg", status=1)
    assert not (tmp_path / "gone.jpg").exists()


def test_a_code_in_a_file_is_hidden_and_its_bytes_are_withheld(world, api):
    client, said = world.client(api), "Your verification code is 482913"
    on_the_edge = ("word " * 2400)[: 12_000 - len(said) + 2] + f" {said}. Goodbye"
    for name, data, text in (
        ("a.png", making.picture(said), None),
        ("a.txt", on_the_edge.encode(), None),
        ("b.txt", b"7731", "my login code is"),
    ):
        number, route = add(world, name, data, text)
        result = client.result("get_attachment_payload", message_id=number)
        assert {block["type"] for block in result["content"]} == {"text"}
        assert client.ok(f"{route}/text")["text"].endswith("[code hidden]")
        assert client.result("get_attachment_payload", message_id=number, original=True)["isError"]
        for way in ("/content", "?download=true"):
            assert (client.get(route + way).status_code, api.get(route + way).status_code) == (403, 200)
        if name == "a.txt":
            assert client.ok(f"{route}/text", page=2)["text"] == "[code hidden]. Goodbye"
        if name == "a.png":
            assert client.get(f"{route}/preview").status_code == 403
            assert client.result("get_attachment_payload", message_id=number, transcribe=False)["isError"]
    number, route = add(world, "booking.png", making.picture("Booking reference 771204"))
    assert client.get(f"{route}/content").status_code == 200
