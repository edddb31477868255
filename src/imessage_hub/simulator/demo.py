"""`--demo`: a pretend Mac in one folder, filled on first use and kept."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import structs

from imessage_hub.core.errors import BadSetting
from imessage_hub.core.files import file_lock
from imessage_hub.core.settings import Settings
from imessage_hub.macos.system import Command, Mac, own_program, this_mac
from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.store import Row, Store, database_in, is_simulated


def fill(home: Path, write: Callable[[Path], None]) -> bool:
    """Writes an archive into a folder that has none. chat.db appears last, so an interrupted run starts over."""
    with file_lock(home / "demo.lock"):
        if database_in(home).exists():
            return False
        if (home / "Library/Application Support/AddressBook").exists() and not (home / "draft").exists():
            raise _not_ours(home)
        draft = home / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        write(draft)
        database = database_in(draft).replace(draft / "chat.db")
        shutil.copytree(draft / "Library", home / "Library", dirs_exist_ok=True)
        database.replace(database_in(home))
        shutil.rmtree(draft)
    return True


def _not_ours(home: Path) -> BadSetting:
    return BadSetting(
        f"{home} holds a chat.db or Contacts that the demo did not create. Point IMESSAGE_DEMO_DIR at an empty folder."
    )


def prepare(home: Path) -> None:
    """Fills the demo's folder on first use, or refuses a folder with real Messages in it."""
    if not database_in(home).exists():
        from imessage_hub.simulator.story import write_demo

        fill(home, write_demo)
    if not is_simulated(home):
        raise _not_ours(home)


def pretend_mac(settings: Settings) -> Mac:
    home = settings.home
    behaviour = Behaviour.load(home)

    def stand_in(name: str) -> Command:
        return *own_program("imessage_hub.simulator.programs"), str(home), name

    # The converters only read, so a real Mac's are used as they are.
    return structs.replace(
        this_mac(settings),
        osascript=stand_in("osascript"),
        imsg=None if behaviour.imsg == "absent" else stand_in("imsg"),
        window=stand_in("window"),
        launchctl=stand_in("launchctl"),
        opener=stand_in("open"),
        pgrep=stand_in("pgrep"),
        version=behaviour.macos,
        patience=behaviour.patience,
    )


def receive(home: Path, sender: str, text: str, chat: int | None = None) -> Row:
    """Writes an unread message from `sender`."""
    with closing(Store(home)) as store:
        return store.add(chat or store.chat(sender), text, sender, is_read=0)
