"""Speech to text, by Whisper in a child process. Importing this needs no extra, and nothing here downloads."""

import importlib.util
import os
import shutil
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

import msgspec

from imessage_hub.core.errors import Unavailable, UnsafeMedia
from imessage_hub.core.model import FileText
from imessage_hub.history.models import layout
from imessage_hub.history.models.speech import afconvert, reports
from imessage_hub.macos.system import Command, Finished, Mac, own_program, run

_NOT_INSTALLED = "Whisper is not installed, so speech cannot be transcribed. Run `imessage models install`."
_NO_MODELS_EXTRA = "Transcribing needs the extra: `uv tool install '.[media,models]'`, then `imessage models install`."
_NO_DECODER = "Away from a Mac, reading sound needs the extra: `uv tool install '.[media]'`."
_MAX_SECONDS = 30 * 60


class _Pace(NamedTuple):
    slot: threading.Lock
    launcher: Command
    threads: int
    timeout: float


# Assistants commonly give up on a call after a minute.
_FOREGROUND = _Pace(threading.Lock(), (), max(1, min(4, (os.cpu_count() or 1) // 2)), 50)
_BACKGROUND = _Pace(threading.Lock(), (shutil.which("nice", path=os.defpath) or "nice", "-n", "19"), 1, 20 * 60)


def problem(mac: Mac, models_dir: Path) -> str | None:
    """Why speech cannot be transcribed, with the cure. Damage to the model shows only when it is used."""
    if not layout.has_extra():
        return _NO_MODELS_EXTRA
    if layout.stamp(models_dir, "speech") is None:
        return _NOT_INSTALLED
    if mac.afconvert is None and importlib.util.find_spec("av") is None:
        return _NO_DECODER
    return None


def transcribe(mac: Mac, models_dir: Path, path: Path, *, background: bool = False) -> FileText:
    """The words in a recording or a video. A limit of length or time cuts them short, and `left_out` says so."""
    if reason := problem(mac, models_dir):
        raise Unavailable(reason)
    pace = _BACKGROUND if background else _FOREGROUND
    # This process makes the folder, so that it is removed even if the child is killed.
    with pace.slot, tempfile.TemporaryDirectory(prefix="imessage-") as folder:
        reader, sound = "av", path.absolute()
        if mac.afconvert is not None:
            reader, sound = "wav", Path(folder, "sound.wav")
            if not afconvert.write_sound((*pace.launcher, *mac.afconvert), path.absolute(), sound):
                return FileText("", "whisper")
        child = (*pace.launcher, *own_program(f"{__name__}.child"))
        arguments = models_dir, reader, sound, _MAX_SECONDS, pace.threads
        return _gathered(run(child, *map(str, arguments), timeout=pace.timeout), pace.timeout)


def _gathered(finished: Finished, timeout: float) -> FileText:
    lines = finished.output.split(b"\n")[:-1]  # a child that was killed may leave half a line
    said: list[reports.Report] = [msgspec.json.decode(line, type=reports.Report) for line in lines]
    heard = [one for one in said if isinstance(one, reports.Heard)]
    reached = reports.clock(heard[-1].until if heard else 0)
    match said[-1] if said else None:
        case reports.Done(left_out):
            pass
        case reports.Failed(reason, is_the_file):
            raise (UnsafeMedia if is_the_file else Unavailable)(reason)
        case _ if finished.code is None:
            left_out = f"Transcribing stops after {timeout:.0f} s, so what follows {reached} is left out."
        case _ if heard:
            left_out = f"Transcribing failed at {reached}, so what follows is left out."
        case _:
            raise UnsafeMedia("This file is damaged or too large to transcribe. Ask for the original.")
    segments = [segment for one in heard for segment in one.segments]
    language = next((one.language for one in heard if one.language), None)
    return FileText(" ".join(one.text for one in segments), "whisper", left_out, language=language, segments=segments)
