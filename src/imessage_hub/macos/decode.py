"""The child process behind `converters`. Prints the result, or the reason for the error that its status names."""

import io
import os
import resource
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

from imessage_hub.core.errors import BadArgument, HubError, Unavailable, UnsafeMedia

ERRORS: dict[int, type[HubError]] = {1: UnsafeMedia, 3: Unavailable, 4: BadArgument}
"""By exit status."""
_JOBS = {
    "check": "pictures:check",
    "picture": "pictures:small",
    "audio": "decode:audio",
    "text": "extraction.reading:text",
    "page": "extraction.pdf:page_picture",
    "frame": "extraction.video:frame_picture",
}
"""Named, so that each job imports only its own libraries."""
_MEMORY = 2 << 30
_TOO_LARGE = "Reading this file needs over 2 GiB of memory, so it was stopped. Ask for the original."
_NEEDS_EXTRA = "Away from a Mac, only the original opens without the extra: `uv tool install '.[media]'`."


def audio(path: Path) -> bytes:
    import av

    converted = io.BytesIO()
    with av.open(str(path), format="caf") as source, av.open(converted, "w", format="ipod") as target:
        stream = target.add_stream("aac", rate=source.streams.audio[0].rate, layout="mono")
        for frame in (*source.decode(audio=0), None):
            target.mux(stream.encode(frame))
    return converted.getvalue()


def _watch(parent: int) -> None:
    """Ends this process if it swells, since macOS does not enforce RLIMIT_DATA, or if nobody waits for it any more."""
    time.sleep(0.1)  # most jobs are over by then, and are spared the import
    import psutil

    while psutil.Process().memory_info().rss < _MEMORY and os.getppid() == parent:
        time.sleep(0.05)
    with suppress(OSError):
        os.write(1, _TOO_LARGE.encode())
    os._exit(1)


def main(job: str, path: str, *arguments: str) -> int:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    threading.Thread(target=_watch, args=(os.getppid(),), daemon=True).start()
    # Tesseract's threads spin while they wait, which is slower than one thread on a busy machine.
    os.environ.update(OMP_THREAD_LIMIT="1", OPENBLAS_NUM_THREADS="1")
    try:
        sys.stdout.buffer.write(resolve_name(f"imessage_hub.macos.{_JOBS[job]}")(Path(path), *arguments))
    except ImportError as error:
        extra = error.name in ("av", "pillow_heif")
        problem: HubError = Unavailable(_NEEDS_EXTRA if extra else f"{error.name} is missing. Reinstall imessage-hub.")
    except MemoryError:
        problem = UnsafeMedia(_TOO_LARGE)
    except HubError as error:
        problem = error
    except Exception:
        problem = UnsafeMedia("This file is damaged, or is not what its type says.")
    else:
        return 0
    print(problem.message, end="")
    return next(status for status, kind in ERRORS.items() if isinstance(problem, kind))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
