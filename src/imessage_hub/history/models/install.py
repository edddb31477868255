"""Installing the models. Only the owner's own command does this, never the server."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from imessage_hub.core.errors import Conflict
from imessage_hub.core.files import file_lock
from imessage_hub.history.models import convert, layout, sources, words
from imessage_hub.history.models.encoder import load_vocabulary
from imessage_hub.history.models.speech.convert import write_whisper

_STEPS = 1000
Progress = Callable[[int, int], None]
_Prepare = Callable[[dict[str, Path], Path, Callable[[float], None]], None]
"""Takes the publishers' files by part, the subfolder to fill, and a function to call with the share that is done."""


def install_find(folder: Path, origin: Path | None, progress: Progress) -> None:
    def prepare(paths: dict[str, Path], files: Path, show: Callable[[float], None]) -> None:
        _convert(paths, files)
        words.write_table(files, show)

    _install(folder, "find", sources.FIND, prepare, origin, progress)


def install_speech(folder: Path, size: layout.WhisperSize, origin: Path | None, progress: Progress) -> None:
    def prepare(paths: dict[str, Path], files: Path, show: Callable[[float], None]) -> None:
        shutil.copyfile(paths[layout.TOKENIZER], files / layout.TOKENIZER)
        write_whisper(paths[layout.WHISPER], paths[layout.GENERATION], load_vocabulary(files), files / layout.WHISPER)
        (files / layout.SIZE).write_text(size)
        show(1)

    _install(folder, "speech", sources.whisper(size), prepare, origin, progress)


def _install(
    folder: Path,
    purpose: layout.Purpose,
    wanted: sources.Sources,
    prepare: _Prepare,
    origin: Path | None,
    progress: Progress,
) -> None:
    """From `origin`, or else the model hub. If it fails or is interrupted, what was installed stays in use."""
    prefix = f"{purpose}-models-"
    downloading = 0.0 if origin else 0.6
    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        shown = max(shown, round(share * _STEPS))
        progress(shown, _STEPS)

    with file_lock(folder / f"{purpose}.lock", wait=False) as held:
        if held is None:
            raise Conflict("Another command is installing the models. Wait for it to end.")
        files = Path(tempfile.mkdtemp(prefix=prefix, dir=folder))
        try:
            with tempfile.TemporaryDirectory(prefix=prefix, dir=folder) as downloads:
                if origin is None:
                    origin = Path(downloads)
                    sources.download(wanted, origin, lambda share: show(share * downloading))
                sources.check(wanted, origin)
                paths = {part: sources.path_in(origin, source) for part, source in wanted.items()}
                prepare(paths, files, lambda share: show(downloading + share * (1 - downloading)))
        except BaseException:
            shutil.rmtree(files, ignore_errors=True)
            raise
        layout.publish(files, purpose)
        for earlier in set(folder.glob(f"{prefix}*")) - {files}:
            shutil.rmtree(earlier, ignore_errors=True)


def _convert(paths: dict[str, Path], files: Path) -> None:
    shutil.copyfile(paths[layout.TOKENIZER], files / layout.TOKENIZER)
    vocabulary = load_vocabulary(files)
    convert.write_encoder(convert.read_tensors(paths[layout.EMBEDDER]), vocabulary, files / layout.EMBEDDER)
    tensors = convert.read_tensors(paths[layout.RERANKER])
    convert.write_encoder(tensors, vocabulary, files / layout.RERANKER)
    np.savez(files / layout.CLASSIFIER, weight=tensors["classifier.weight"][0], bias=tensors["classifier.bias"][0])
