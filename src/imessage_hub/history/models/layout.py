"""The models' folder. Each purpose has a manifest that names a subfolder, so replacing it switches every file."""

import hashlib
import importlib.util
from pathlib import Path
from typing import Literal

import msgspec

from imessage_hub.core.files import replace_file

Purpose = Literal["find", "speech"]
WhisperSize = Literal["tiny", "base", "small"]
TOKENIZER, EMBEDDER, RERANKER = "tokenizer.json", "embedder", "reranker"
WORDS, CLASSIFIER = "words.npz", "classifier.npz"
WHISPER, SIZE, GENERATION = "whisper", "size.txt", "generation"
_FORMAT = 1

NOT_INSTALLED = "The models are not installed, so `find` knows no related words. Run `imessage models install`."
NO_EXTRA = "The models need the extra: `uv tool install '.[media,models]'`. Then restart the server if it runs."

Stamp = tuple[int, int]


class _Manifest(msgspec.Struct):
    format: int
    subfolder: str
    checksums: dict[str, str]


def has_extra() -> bool:
    return all(map(importlib.util.find_spec, ("ctranslate2", "huggingface_hub", "tokenizers")))


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(folder: Path, purpose: Purpose) -> Stamp | None:
    """It changes with each install, and is None before the first."""
    try:
        status = (folder / f"{purpose}.json").stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def publish(files: Path, purpose: Purpose) -> None:
    """Makes this subfolder the one in use."""
    checksums = {str(path.relative_to(files)): checksum(path) for path in files.rglob("*") if path.is_file()}
    replace_file(files.parent / f"{purpose}.json", msgspec.json.encode(_Manifest(_FORMAT, files.name, checksums)))


def verified(folder: Path, purpose: Purpose) -> Path:
    """The subfolder in use. Its files are checked first, because native code may crash on a damaged one."""
    manifest = msgspec.json.decode((folder / f"{purpose}.json").read_bytes(), type=_Manifest)
    files = folder / manifest.subfolder
    if manifest.format != _FORMAT or any(checksum(files / name) != kept for name, kept in manifest.checksums.items()):
        raise ValueError("The files are not those that this version installs.")
    return files


def whisper_size(folder: Path) -> str | None:
    """Which Whisper is installed and whole."""
    try:
        return (verified(folder, "speech") / SIZE).read_text()
    except (OSError, ValueError, msgspec.DecodeError):
        return None
