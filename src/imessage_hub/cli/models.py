"""`imessage models`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from imessage_hub.cli.context import confirm, settings
from imessage_hub.cli.screen import progress_bar
from imessage_hub.core.errors import BadArgument, Unavailable
from imessage_hub.history.models import Models, layout, sources

SIZE = f"{sources.DOWNLOAD_BYTES / 1e6:.0f} MB"
_OFFER = (
    "Two small models let `find` know related words and rank better. They run on this computer, and no message "
    f"leaves it.\nThey are a download of {SIZE} from Hugging Face, and take 55 MB."
)

models = App(name="models", group="Run", help="Install the optional models that improve `find`.")


@models.command
def install(
    *,
    origin: Annotated[
        Path | None, Parameter(name="--from", help="A folder that has the publishers' files. Nothing is downloaded.")
    ] = None,
    yes: Annotated[bool, Parameter(alias="-y", help="Download without asking.")] = False,
) -> None:
    """Download and prepare the models, unless they already work. A running server starts to use them at once."""
    folder = settings().models_dir
    if not layout.has_extra():
        raise Unavailable(layout.NO_EXTRA)
    if Models(folder).problem() is None:
        print(f"The models are already installed in {folder}.")
        return
    if origin is None:
        print(_OFFER, flush=True)
        if not yes and not confirm("Download them?", "--yes"):
            raise BadArgument("Nothing was downloaded.")
    from imessage_hub.history.models.install import install as install_into

    with progress_bar() as progress:
        install_into(folder, origin, progress or (lambda done, total: None))
    print(f"Installed the models in {folder}.")
