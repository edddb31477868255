"""The publishers' files: which they are, and getting them from the model hub or from a folder."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from imessage_hub.core.errors import BadArgument, Unavailable
from imessage_hub.history.models import layout


class Source(NamedTuple):
    repository: str
    name: str
    size: int
    checksum: str


_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SOURCES = {
    layout.TOKENIZER: Source(
        _EMBEDDER, "tokenizer.json", 466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"
    ),
    layout.EMBEDDER: Source(
        _EMBEDDER, "model.safetensors", 90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"
    ),
    layout.RERANKER: Source(
        _RERANKER, "model.safetensors", 90_870_598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae"
    ),
}
DOWNLOAD_BYTES = sum(source.size for source in SOURCES.values())


def path_in(folder: Path, source: Source) -> Path:
    """Where it lies if each model was cloned into this folder."""
    return folder / source.repository.partition("/")[2] / source.name


def check(folder: Path) -> None:
    for source in SOURCES.values():
        path = path_in(folder, source)
        if not path.is_file():
            raise BadArgument(f"{path} is missing. Copy {source.name} of {source.repository} there.")
        if layout.checksum(path) != source.checksum:
            raise BadArgument(
                f"{path} is not the {source.name} of {source.repository} that this version knows. "
                "Get it again, or upgrade imessage-hub."
            )


def download(folder: Path, progress: Callable[[float], None]) -> None:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    done = 0

    class Reporter(tqdm):  # type: ignore[misc]
        """The hub's client tells of progress only through a bar, so this one draws nowhere."""

        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float = 1) -> None:
            super().update(n)
            progress((done + self.n) / DOWNLOAD_BYTES)

    for source in SOURCES.values():
        target = path_in(folder, source).parent
        try:
            hf_hub_download(source.repository, source.name, local_dir=target, token=False, tqdm_class=Reporter)
        except Exception as error:  # the client passes on the errors of each of its transports
            raise Unavailable(
                f"Could not download {source.repository} ({type(error).__name__}). "
                "Check the network and the free disk space, or pass --from with a folder that has the models."
            ) from error
        done += source.size
