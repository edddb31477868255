"""`imessage completion`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from imessage_hub.cli.main import build


def completion(
    shell: Literal["zsh", "bash", "fish"] = "zsh",
    /,
    *,
    install: Annotated[bool, Parameter(help="Save it, and have the shell load it.")] = False,
) -> None:
    """Print the script that completes commands and options at Tab."""
    if install:
        print(f"Saved {build().install_completion(shell=shell)}. It works in the next terminal that you open.")
    else:
        print(build().generate_completion(shell=shell))
