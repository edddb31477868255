import hashlib
import shutil
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from imessage_hub import simulator
from imessage_hub.simulator.people import CallRecord, Card, add_calls, add_cards
from tests.sources.backups import PASSWORD, back_up
from tests.world import ANN, BOB, CAT, ago, made


def listing(folder):
    return {path: path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.rglob("*")}


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """One history: on a Mac, in a copy of its home whose rows are still in the log, and in two backups."""
    folder = tmp_path_factory.mktemp("archives")
    with made(tmp_path_factory.mktemp("mac"), demo=False) as mac:
        cat = Card("Cat", "Cole", (f"Work={CAT}",), "Kitty", birthday=date(1990, 3, 14), home=("1 Elm St", "Salem"))
        add_cards(mac.home, [cat, Card("Me", None, (), is_me=True, relations=("Mother=Ann Archer",))])
        add_calls(mac.home, [CallRecord(ANN, ago(days=3), 60)])
        voice = (Path(simulator.__file__).parent / "voice.caf").read_bytes()
        files = {"notes.txt": b"the heron flies at dawn", "gone.jpg": None, "voice.caf": voice, "live.jpg": b"still"}
        rows = {
            name: mac.store.add(mac.ann, "look", ANN, files={name: data}, date=ago(days=2, minutes=-number)).id
            for number, (name, data) in enumerate(files.items())
        }
        next(mac.home.rglob("live.jpg")).with_suffix(".MOV").write_bytes(b"film")
        mac.store.add(mac.group, "picnic on Sunday", BOB, date=ago(hours=30))
        shutil.copytree(mac.home / "Library", folder / "home/Library", ignore=shutil.ignore_patterns("*-shm"))
        assert (folder / "home/Library/Messages/chat.db-wal").stat().st_size
        back_up(mac.home, folder / "plain")
        back_up(mac.home, folder / "encrypted", PASSWORD, "Bob's iPhone")
        (folder / "password").write_bytes(f"\ufeff{PASSWORD}\r\n".encode())
        yield SimpleNamespace(mac=mac, api=mac.serve(), folder=folder, rows=rows)


@pytest.fixture
def user(built, copied, monkeypatch):
    """Someone with Messages of their own. Whatever they do, no archive changes."""
    copied.env["IMESSAGE_ARCHIVE_PASSWORD_FILE"] = str(built.folder / "password")
    monkeypatch.setenv("HOME", str(copied.home))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    copied.opened = lambda: list(copied.home.glob("**/imessage-hub/archives/open/*"))
    before = listing(built.folder)
    yield copied
    assert listing(built.folder) == before
