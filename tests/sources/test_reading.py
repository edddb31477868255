"""Every kind of archive answers as the Mac that it came from does."""

import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from mcp import Client, StdioServerParameters

import imessage_hub
from imessage_hub.core.grant import OWNER
from imessage_hub.history import attachments
from tests.sources.backups import PASSWORD, file_id
from tests.world import ANN, IMESSAGE, ToolError, eventually

KINDS = ["home", "plain", "encrypted"]


def placeless(answer):
    return re.sub(r"/[^\"' ]*/Attachments/", "", str(answer))


@pytest.mark.parametrize("kind", KINDS)
def test_tools_and_rest_answer_as_on_the_mac(built, user, kind):
    api = user.serve(IMESSAGE_ARCHIVE=str(built.folder / kind), IMESSAGE_INDEX_FILES="true")
    eventually(lambda: api.tool("search_messages", query="heron") and not user.hub.has_unread_files)
    path = built.mac.chat_path(built.mac.ann)
    for ask in (
        lambda api: api.ok(path, include_attachments=True)["items"],
        lambda api: api.ok("/v1/conversations")["items"],
        lambda api: api.text("search_messages", query="look"),
        lambda api: api.text("search_messages", query="look", chat="mom", format="compact"),
        lambda api: api.text("search_contacts", query="Kitty"),
        lambda api: api.text("get_attachment_payload", message_id=built.rows["notes.txt"]),
    ):
        assert placeless(ask(api)) == placeless(ask(built.api)).replace("offloaded", "missing")
    assert "duration_seconds" in str(api.ok(path, include_attachments=True))
    assert "1990-03-14" in api.text("search_contacts", query="Kitty")
    assert kind == "plain" or api.text("get_call_history") == built.api.text("get_call_history")
    with pytest.raises(ToolError, match="is not in this archive"):
        api.text("get_attachment_payload", message_id=built.rows["gone.jpg"])
    named = api.tool("get_attachment_payload", message_id=built.rows["notes.txt"])["path"]
    assert api.tool("get_attachment_payload", path=named)["base64"]
    refused = api.send_text(to=ANN, text="hello")
    assert (refused.status_code, "archive" in refused.text) == (403, True)
    with user.hub.archive.reading(OWNER) as view:
        assert (
            attachments.live_film(view, view.load([built.rows["live.jpg"]])[0].attachments[0]).read_bytes() == b"film"
        )
    assert bool(list(user.hub.settings.state_dir.glob("file-text.db"))) == (kind != "encrypted")
    assert not user.state.exists()


@pytest.mark.parametrize("kind", KINDS)
def test_commands(built, user, kind, tmp_path):
    archive = f"--archive={built.folder / kind}"
    checks = {check["name"]: check["ok"] for check in user.json("doctor", archive)["checks"]}
    assert (checks["messages"], checks["contacts"], checks["calls"]) == (True, True, kind != "plain")
    user.cli(archive, "export", tmp_path / "out", "--attachments")
    assert b"heron" in next((tmp_path / "out").rglob("*notes.txt")).read_bytes()
    assert not user.opened()
    assert not user.state.exists()


@pytest.mark.anyio
async def test_stdio_offers_no_write(built, user):
    arguments = ["mcp", "--archive", str(built.folder / "encrypted")]
    async with Client(StdioServerParameters(command=IMESSAGE, args=arguments, env=user.env)) as client:
        assert all(tool.annotations.read_only_hint for tool in (await client.list_tools()).tools)
        found = await client.call_tool("imessage_search_messages", {"query": "picnic"})
        assert found.content[0].text == built.api.text("search_messages", query="picnic")
        refused = await client.call_tool("imessage_send_message", {"to": ANN, "message": "hello"})
        assert "archive" in refused.content[0].text
    eventually(lambda: not user.opened())


def test_python_decrypts_a_file_only_when_it_is_opened(built, user):
    with imessage_hub.connect(archive=built.folder / "encrypted", password=PASSWORD) as hub:
        (folder,) = user.opened()
        assert folder.stat().st_mode & 0o777 == 0o700
        assert len(list(hub.search("look"))) == 4
        assert not [file for file in folder.iterdir() if len(file.name) == 40]
        assert "heron" in hub.attachment(built.rows["notes.txt"]).text.text
        assert len([file for file in folder.iterdir() if len(file.name) == 40]) == 1
    assert not user.opened()


@pytest.mark.parametrize("given", ["", "chat.db"])
def test_a_messages_folder_serves_only_its_own_files(built, user, tmp_path, given):
    folder = shutil.copytree(built.folder / "home/Library/Messages", tmp_path / "old Mac")
    (secret := tmp_path / "secret.txt").write_text("secret")
    (folder / "Attachments/link.txt").symlink_to(secret)
    (folder / "StickerCache").mkdir()
    (folder / "StickerCache/a.txt").write_text("sticker")
    for stored in ("/Users/ann/Library/Messages/StickerCache/a.txt", secret, "link.txt", "../../secret.txt"):
        name = str(stored) if str(stored)[0] == "/" else f"~/Library/Messages/Attachments/{stored}"
        with closing(sqlite3.connect(folder / "chat.db")) as db, db:
            db.execute("UPDATE attachment SET filename = ? WHERE transfer_name = 'notes.txt'", (name,))
        with imessage_hub.connect(archive=folder / given) as hub:
            if "Sticker" in name:
                assert hub.attachment(built.rows["notes.txt"]).text.text == "sticker"
            else:
                with pytest.raises(imessage_hub.NotFound, match="not served"):
                    hub.attachment(built.rows["notes.txt"])
        assert not list(folder.glob("chat.db-*"))


def test_a_link_in_a_backup_is_not_followed(built, user, tmp_path):
    folder = shutil.copytree(built.folder / "plain", tmp_path / "backups/one")
    notes = next(file for file in folder.glob("*/*") if b"heron" in file.read_bytes())
    notes.symlink_to(notes.rename(tmp_path / "elsewhere"))
    with imessage_hub.connect(archive=folder.parent) as hub, pytest.raises(imessage_hub.NotFound, match="not served"):
        hub.attachment(built.rows["notes.txt"])


def test_errors_name_the_cause(built, user, tmp_path):
    def refusal(path, **more):
        with pytest.raises(imessage_hub.HubError) as raised:
            imessage_hub.connect(archive=path, **more)
        assert not user.opened()
        return raised.value.message

    assert "password is wrong" in refusal(built.folder / "encrypted", password="guess")
    assert "--password-file" in refusal(built.folder / "encrypted")
    assert re.search(r"Bob's iPhone, 2026-03-14 .*\n.*Ann's iPhone, 2026-03-14", refusal(built.folder))
    assert "holds no messages" in refusal(tmp_path)
    assert "nothing at" in refusal(tmp_path / "absent")
    assert "not a Messages database" in refusal(built.folder / "password")
    folder = shutil.copytree(built.folder / "encrypted", tmp_path / "backup")
    messages = next(folder.rglob(file_id("HomeDomain-Library/SMS/sms.db")))
    messages.write_bytes(messages.read_bytes()[:-5])
    assert "damaged" in refusal(folder, password=PASSWORD)
    messages.unlink()
    assert "holds no messages" in refusal(folder, password=PASSWORD)
    (folder / "Status.plist").write_text((folder / "Status.plist").read_text().replace("finished", "uploading"))
    assert "is unfinished" in refusal(folder)
    assert "about this Mac" in user.cli("uninstall", "--yes", "--archive", folder, status=2).stderr
