"""`imessage models`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from imessage_hub.cli.context import confirm, settings
from imessage_hub.cli.screen import progress_bar
from imessage_hub.core.errors import BadArgument, Unavailable
from imessage_hub.history.models import Models, layout, sources


def _megabytes(*wanted: sources.Sources) -> str:
    return f"{sources.total_bytes(*wanted) / 1e6:.0f} MB"


_DEFAULT_WHISPER: layout.WhisperSize = "base"
_INSTALLED_MEGABYTES = {"tiny": 45, "base": 80, "small": 252}
SIZE = _megabytes(sources.FIND, sources.whisper(_DEFAULT_WHISPER))

models = App(name="models", group="Run", help="Install the optional models that improve `find` and transcribe speech.")


@models.command
def install(
    *,
    speech: Annotated[
        Literal["tiny", "base", "small", "none"] | None,
        Parameter(help="The size of Whisper, which transcribes speech. Default: the one installed, or else base."),
    ] = None,
    origin: Annotated[
        Path | None, Parameter(name="--from", help="A folder that has the publishers' files. Nothing is downloaded.")
    ] = None,
    yes: Annotated[bool, Parameter(alias="-y", help="Download without asking.")] = False,
) -> None:
    """Download and prepare the models that are missing or damaged. A running server starts to use them at once."""
    folder = settings().models_dir
    if not layout.has_extra():
        raise Unavailable(layout.NO_EXTRA)
    needs_find = Models(folder).problem() is not None
    size = None if speech == "none" else _missing_whisper(folder, speech)
    if not needs_find and size is None:
        print(f"The models are already installed in {folder}.")
        return
    if origin is None:
        _offer(needs_find, size)
        if not yes and not confirm("Download from Hugging Face?", "--yes"):
            raise BadArgument("Nothing was downloaded.")
    from imessage_hub.history.models.install import install_find, install_speech

    if needs_find:
        with progress_bar() as progress:
            install_find(folder, origin, progress)
        print(f"Installed the models for `find` in {folder}.", flush=True)
    if size is not None:
        with progress_bar() as progress:
            install_speech(folder, size, origin, progress)
        print(f"Installed Whisper {size} in {folder}.")


def _missing_whisper(folder: Path, asked: layout.WhisperSize | None) -> layout.WhisperSize | None:
    installed = layout.whisper_size(folder)
    if installed is None:
        return asked or _DEFAULT_WHISPER
    return None if asked == installed else asked


def _offer(needs_find: bool, size: layout.WhisperSize | None) -> None:
    if needs_find:
        print(
            "Two small models let `find` know related words and rank better. "
            f"They are a download of {_megabytes(sources.FIND)}, and take 55 MB."
        )
    if size is not None:
        print(
            f"Whisper {size} transcribes voice notes and videos. It is a download of "
            f"{_megabytes(sources.whisper(size))}, and takes {_INSTALLED_MEGABYTES[size]} MB. "
            "`--speech none` leaves it out."
        )
    print("Models run on this computer, and no message leaves it.", flush=True)
