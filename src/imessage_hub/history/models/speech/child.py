"""The process that transcribes. It reads a stranger's file with native code, so it may hang, crash or swell alone."""

import os
import resource
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psutil  # type: ignore[import-untyped, unused-ignore]

from imessage_hub.history.models import layout
from imessage_hub.history.models.speech.reports import Done, Failed, Report

_MEMORY = 2 << 30
_BROKEN_EXTRA = "A library for transcribing does not load. Run `uv tool install --reinstall '.[media,models]'`."


def _watch(parent: int) -> None:
    """macOS enforces no limit on memory, and without its parent nobody would stop this process."""
    while psutil.Process().memory_info().rss < _MEMORY and os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _work(folder: Path, reader: str, path: Path, max_seconds: int, threads: int) -> Iterator[Report]:
    try:
        from imessage_hub.history.models.speech import sound
        from imessage_hub.history.models.speech.whisper import Whisper
    except (ImportError, OSError):
        yield Failed(_BROKEN_EXTRA, is_the_file=False)
        return
    try:
        model = Whisper(layout.verified(folder, "speech"), threads)
    except Exception:  # tokenizers raises plain Exception
        reason = f"Whisper in {folder} is damaged, or of another version. Run `imessage models install`."
        yield Failed(reason, is_the_file=False)
        return
    try:
        samples, left_out = sound.read(reader, path, max_seconds)
    except ImportError:
        yield Failed(_BROKEN_EXTRA, is_the_file=False)
    except Exception:
        yield Failed(
            "This file is damaged, or holds no sound that can be read. Ask for the original.", is_the_file=True
        )
    else:
        yield from model.listen(samples)
        yield Done(left_out)


def main(folder: str, reader: str, path: str, max_seconds: str, threads: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a dump would keep the words
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": threads}
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    for report in _work(Path(folder), reader, Path(path), int(max_seconds), int(threads)):
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
