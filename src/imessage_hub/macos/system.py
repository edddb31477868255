"""The programs through which we act on the Mac. The simulator supplies stand-ins for the same ones."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

from msgspec import Struct

from imessage_hub.core.settings import Settings

Command = tuple[str, ...]


def own_program(module: str) -> Command:
    """-P keeps the working directory off the import path."""
    return sys.executable, "-P", "-m", module


class Mac(Struct, frozen=True):
    """A field is None where this system lacks the program."""

    osascript: Command | None = None
    imsg: Command | None = None
    window: Command | None = None
    """Drives Messages' window through Accessibility, one operation for each process."""
    sips: Command | None = None
    afconvert: Command | None = None
    ocr: str | None = None
    """What reads the words in pictures: "vision" for Apple's framework, or the path of tesseract."""
    launchctl: Command | None = None
    opener: Command | None = None
    pgrep: Command | None = None
    version: int = 0
    """The major macOS version."""
    patience: float = 1.0
    """Scales every wait for Messages, so that the simulator's tests need not sit through them."""


def this_mac(settings: Settings) -> Mac:
    if sys.platform != "darwin":
        return Mac(ocr=shutil.which("tesseract"))
    import platform

    places = [settings.imsg_bin] if settings.imsg_bin else ["imsg", "/opt/homebrew/bin/imsg"]
    imsg = next(filter(None, map(shutil.which, places)), None)
    return Mac(
        osascript=("/usr/bin/osascript",),
        imsg=(imsg,) if imsg else None,
        window=own_program("imessage_hub.macos.window.pyobjc"),
        sips=("/usr/bin/sips",),
        afconvert=("/usr/bin/afconvert",),
        ocr="vision",
        launchctl=("/bin/launchctl",),
        opener=("/usr/bin/open",),
        pgrep=("/usr/bin/pgrep",),
        version=int(platform.mac_ver()[0].partition(".")[0] or 0),
    )


class Finished(Struct):
    code: int | None
    """None after a timeout."""
    output: bytes
    errors: bytes


def run(
    command: Command,
    *arguments: str,
    timeout: float | None,
    stdin: bytes = b"",
    inherit: Sequence[int] = (),
    is_wanted: Callable[[], bool] | None = None,
) -> Finished:
    """Raises OSError only if the program never started. `inherit` are descriptors, such as locks, for it to hold.

    When `is_wanted` returns False, the program is ended as it is after a timeout."""
    child = subprocess.Popen(
        [*command, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=inherit,
        start_new_session=True,  # so that Ctrl-C cannot cut a send short, and a timeout ends its children too
    )
    with child:
        try:
            output, errors = (
                _watch(child, stdin, timeout, is_wanted) if is_wanted else child.communicate(stdin, timeout)
            )
        except (subprocess.TimeoutExpired, OSError) as error:
            output = getattr(error, "output", None) or b""
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(child.pid, signal.SIGKILL)
                output = child.communicate(timeout=1)[0]  # Its last output may show that it had begun to act.
            return Finished(None, output, b"")
    return Finished(child.returncode, output, errors)


def _watch(
    child: "subprocess.Popen[bytes]", stdin: bytes | None, timeout: float | None, is_wanted: Callable[[], bool]
) -> tuple[bytes, bytes]:
    started = time.monotonic()
    while True:
        try:
            return child.communicate(stdin, 0.25)
        except subprocess.TimeoutExpired:
            stdin = None
            if not is_wanted() or (timeout and time.monotonic() - started > timeout):
                raise


@contextmanager
def output_of(command: Command, stdin: bytes) -> Iterator[IO[bytes]]:
    """What a program prints, as it prints it. The program is ended when the caller has read enough."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True) as child:
        assert child.stdin
        assert child.stdout
        try:
            with child.stdin:
                child.stdin.write(stdin)
            yield child.stdout
        finally:
            child.kill()


def is_running(mac: Mac, app: str) -> bool:
    """Whether this user has the app open. Asking the app itself would need Automation."""
    return mac.pgrep is not None and run(mac.pgrep, "-x", "-U", str(os.getuid()), app, timeout=10).code == 0
