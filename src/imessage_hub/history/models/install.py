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

_STEPS = 1000


def install(folder: Path, origin: Path | None, progress: Callable[[int, int], None]) -> None:
    """From `origin`, or else the model hub. If it fails or is interrupted, what was installed stays in use."""
    downloading = 0.0 if origin else 0.6
    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        shown = max(shown, round(share * _STEPS))
        progress(shown, _STEPS)

    with file_lock(folder / "find.lock", wait=False) as held:
        if held is None:
            raise Conflict("Another command is installing the models. Wait for it to end.")
        files = Path(tempfile.mkdtemp(prefix=layout.SUBFOLDER_PREFIX, dir=folder))
        try:
            with tempfile.TemporaryDirectory(prefix=layout.SUBFOLDER_PREFIX, dir=folder) as downloads:
                if origin is None:
                    origin = Path(downloads)
                    sources.download(origin, lambda share: show(share * downloading))
                sources.check(origin)
                _convert(origin, files)
            words.write_table(files, lambda share: show(downloading + share * (1 - downloading)))
        except BaseException:
            shutil.rmtree(files, ignore_errors=True)
            raise
        layout.publish(files)
        for earlier in set(folder.glob(f"{layout.SUBFOLDER_PREFIX}*")) - {files}:
            shutil.rmtree(earlier, ignore_errors=True)


def _convert(origin: Path, files: Path) -> None:
    paths = {part: sources.path_in(origin, source) for part, source in sources.SOURCES.items()}
    shutil.copyfile(paths[layout.TOKENIZER], files / layout.TOKENIZER)
    vocabulary = load_vocabulary(files)
    convert.write_encoder(convert.read_tensors(paths[layout.EMBEDDER]), vocabulary, files / layout.EMBEDDER)
    tensors = convert.read_tensors(paths[layout.RERANKER])
    convert.write_encoder(tensors, vocabulary, files / layout.RERANKER)
    np.savez(files / layout.CLASSIFIER, weight=tensors["classifier.weight"][0], bias=tensors["classifier.bias"][0])
