"""The text and files of scheduled messages, encrypted under the state's key until they leave."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from imessage_hub.core.errors import Conflict
from imessage_hub.core.files import private_folder, replace_file
from imessage_hub.core.state import State

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE = 12


class Vault:
    """A folder for each request. Each file's key depends on its path, so swapped files do not decrypt."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.folder = state.folder / "scheduled"

    def _cipher(self, path: Path) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(bytes.fromhex(self._state.keyed_hash("scheduled", f"{path.parent.name}/{path.name}".encode())))

    def seal(self, request_id: str, name: str, data: bytes) -> Path:
        path, nonce = private_folder(self.folder) / request_id / name, os.urandom(_NONCE)
        replace_file(path, nonce + self._cipher(path).encrypt(nonce, data, None))
        return path

    def open(self, request_id: str, name: str) -> bytes:
        from cryptography.exceptions import InvalidTag

        path = self.folder / request_id / name
        try:
            sealed = path.read_bytes()
            return self._cipher(path).decrypt(sealed[:_NONCE], sealed[_NONCE:], None)
        except (FileNotFoundError, InvalidTag, ValueError):
            raise Conflict("Its stored content is missing or damaged, so nothing was sent.") from None

    def erase(self, request_id: str) -> None:
        shutil.rmtree(self.folder / request_id, ignore_errors=True)

    def held(self) -> list[str]:
        return [folder.name for folder in self.folder.glob("*")]
