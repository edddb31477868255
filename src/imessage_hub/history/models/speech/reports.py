"""What the child prints, one to a line as it goes, so that stopping it loses only the window in hand."""

from msgspec import Struct

from imessage_hub.core.model import Spoken


class Heard(Struct, tag=True):
    until: float
    """Seconds from the start of the recording."""
    segments: list[Spoken]
    language: str | None
    """None until some speech was found."""


class Done(Struct, tag=True):
    left_out: str | None


class Failed(Struct, tag=True):
    reason: str
    is_the_file: bool
    """Otherwise the installation is at fault."""


Report = Heard | Done | Failed


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"
