"""An encrypted iPhone backup. Only the library's parts are used: its `EncryptedBackup` prints to standard output,
and decrypts the manifest into the system's temporary folder."""

import getpass
import io
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from iphone_backup_decrypt import utils
from iphone_backup_decrypt.exceptions import UnsafeBackupError

from imessage_hub.apple import store
from imessage_hub.apple.sources.backup import Backup
from imessage_hub.core.errors import BadSetting, DatabaseUnavailable, UnknownMedia
from imessage_hub.core.files import replace_file
from imessage_hub.core.settings import Settings


@contextmanager
def _decrypting() -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, sqlite3.Error, UnsafeBackupError) as error:
        raise OSError(0, "the backup is damaged, unfinished or too old to decrypt") from error


class EncryptedBackup(Backup):
    no_calls = "This backup holds no call history."

    def __init__(self, settings: Settings, folder: Path, manifest: dict[str, Any]) -> None:
        super().__init__(settings, folder)
        self.secret_folder = self._scratch
        self._manifest = manifest
        self._index = self._scratch / "Manifest.db"

    def readable(self, path: str) -> Path | None:
        if (file := self.stored(path)) is None:
            return None
        plain = self._scratch / file.name
        try:
            if not plain.exists():
                self._decrypt(file, plain)
        except OSError as error:
            raise UnknownMedia(f"This attachment cannot be decrypted: {error.strerror}.") from None
        return plain

    def peek(self, path: str) -> BinaryIO:
        if (file := self.stored(path)) is None:
            raise FileNotFoundError
        with _decrypting():
            return io.BytesIO(utils.aes_decrypt_cbc(data=file.read_bytes(), key=self._key_of(file)))

    def _messages(self) -> Path:
        with _decrypting():
            self._unlock()
        return super()._messages()

    def _whole(self, file: Path, log: Path | None) -> Path:
        return self._merged(file, log, self._decrypt)

    def _unlock(self) -> None:
        """The key is kept in the scratch folder for child processes, masked by a secret that is only in memory."""
        self._keys = keys = utils.BackupKeyBag(self._manifest["BackupKeyBag"])
        masked = self._scratch / "key"
        if masked.exists() and keys.unlock_with_key(self._mask(masked.read_bytes())):
            return
        if not keys.unlock_with_passphrase(_password(self._settings, self.folder).encode()):
            raise DatabaseUnavailable(
                f"The password is wrong for the backup in {self.folder}. It is the one that was chosen with "
                '"Encrypt local backup", not the passcode of the iPhone.'
            )
        self._claim()
        wrapped = self._manifest["ManifestKey"]
        key = keys.unwrap_key_for_class(int.from_bytes(wrapped[:4], "little"), wrapped[4:])
        utils.aes_decrypt_chunked(in_filename=self.folder / "Manifest.db", key=key, out_filepath=self._index)
        replace_file(masked, self._mask(keys.passphrase_key))

    def _mask(self, key: bytes) -> bytes:
        return bytes(a ^ b for a, b in zip(key, self._settings.scratch_secret, strict=True))

    def _key_of(self, file: Path) -> bytes:
        with closing(store.connect(self._index, is_still=True)) as db:
            about = utils.FilePlist(db.execute("SELECT file FROM Files WHERE fileID = ?", (file.name,)).fetchone()[0])
        key: bytes = self._keys.unwrap_key_for_class(about.protection_class, about.encryption_key)
        return key

    def _decrypt(self, file: Path, plain: Path) -> None:
        try:
            if not file.stat().st_size:  # an empty file has no key
                plain.touch(0o600)
                return
            with _decrypting():
                utils.aes_decrypt_chunked(in_filename=file, key=self._key_of(file), out_filepath=plain)
        finally:
            if not self._index.exists():  # the backup was closed meanwhile, and the library made the folder again
                shutil.rmtree(self._scratch, ignore_errors=True)


def _password(settings: Settings, folder: Path) -> str:
    if settings.archive_password is not None:
        return settings.archive_password
    if file := settings.archive_password_file:
        try:
            data = file.read_bytes()
            return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig").rstrip("\r\n")
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", "it is not UTF-8")
            raise BadSetting(f"Cannot read the password in {file} ({cause}). Check --password-file.") from None
    if sys.stdin and sys.stdin.isatty():
        try:
            return getpass.getpass("Password of the backup: ")
        except EOFError:
            pass
    raise BadSetting(
        f"The backup in {folder} is encrypted. Put its password in a file and pass --password-file, "
        "or run this on a terminal to be asked. In Python, pass password=."
    )
