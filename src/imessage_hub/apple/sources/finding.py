"""Telling what kind of archive a path is, or why it is none."""

import plistlib
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from imessage_hub.apple import store
from imessage_hub.apple.sources.archived import Archived
from imessage_hub.apple.sources.backup import Backup
from imessage_hub.apple.sources.folder import Copied
from imessage_hub.apple.sources.source import Source
from imessage_hub.core import scratch
from imessage_hub.core.errors import DatabaseUnavailable
from imessage_hub.core.settings import Settings
from imessage_hub.core.text import visible

_DATABASES = (
    "chat.db",
    "sms.db",
    "Messages/chat.db",
    "SMS/sms.db",
    "Library/Messages/chat.db",
    "Library/SMS/sms.db",
)
_BACKUP_FOLDERS = ("", "Backup", "Library/Application Support/MobileSync/Backup")


def open_archive(settings: Settings, path: Path) -> Source:
    assert settings.scratch_dir
    scratch.sweep(settings.scratch_dir.parent)
    try:
        return _recognise(settings, path).open()
    except PermissionError as error:
        raise DatabaseUnavailable(
            f"{error.filename or path} may not be opened. Check its permissions. On a Mac, allow "
            f"{store.responsible_program()} in System Settings > Privacy & Security > Full Disk Access."
        ) from None
    except OSError as error:
        raise DatabaseUnavailable(f"The archive at {path} cannot be read: {error.strerror}.") from None
    except sqlite3.Error as error:
        raise DatabaseUnavailable(store.explain(error, path, "The Messages database")) from None


def _recognise(settings: Settings, path: Path) -> Archived:
    if path.is_file():
        return Copied(settings, path)
    if not path.is_dir():
        raise DatabaseUnavailable(f"There is nothing at {path}. Check --archive.")
    if _is_backup(path):
        return _backup(settings, path)
    if database := next((path / name for name in _DATABASES if (path / name).is_file()), None):
        return Copied(settings, database)
    parents = (path / name for name in _BACKUP_FOLDERS if (path / name).is_dir())
    backups = [folder for parent in parents for folder in sorted(parent.iterdir()) if _is_backup(folder)]
    if len(backups) == 1:
        return _backup(settings, backups[0])
    if backups:
        listed = "\n".join(f"  {visible(_described(folder))}" for folder in backups)
        raise DatabaseUnavailable(f"{path} holds {len(backups)} backups. Pass one of them to --archive:\n{listed}")
    raise DatabaseUnavailable(
        f"{path} holds no messages. Give --archive a chat.db or sms.db, a Messages or home folder, or an iPhone backup."
    )


def _is_backup(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("Manifest.plist", "Manifest.db", "Status.plist"))


def _backup(settings: Settings, folder: Path) -> Archived:
    manifest = _plist(folder / "Manifest.plist")
    is_finished = _plist(folder / "Status.plist").get("SnapshotState", "finished") == "finished"
    if not (is_finished and manifest and (folder / "Manifest.db").is_file()):
        raise DatabaseUnavailable(
            f"The backup in {folder} is unfinished, or was not copied whole. Let it finish, or back up again."
        )
    if not manifest.get("IsEncrypted"):
        return Backup(settings, folder)
    from imessage_hub.apple.sources.encrypted import EncryptedBackup

    return EncryptedBackup(settings, folder, manifest)


def _described(folder: Path) -> str:
    info = _plist(folder / "Info.plist")
    date = info.get("Last Backup Date") or _plist(folder / "Status.plist").get("Date")
    when = "no date"
    if isinstance(date, datetime):
        with suppress(OverflowError, ValueError):
            when = f"{date.replace(tzinfo=UTC).astimezone():%Y-%m-%d %H:%M}"
    return f"{info.get('Device Name') or 'Unnamed device'}, {when}: {folder}"


def _plist(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged."""
    try:
        content = plistlib.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError:
        raise
    except Exception:  # plistlib raises many kinds of error for damaged input
        return {}
    return content if isinstance(content, dict) else {}
