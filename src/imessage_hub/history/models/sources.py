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


Sources = dict[str, Source]
"""By the part of a model that each becomes."""

_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
FIND = {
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
_WHISPER_WEIGHTS = {
    "tiny": (151_061_672, "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395"),
    "base": (290_403_936, "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b"),
    "small": (966_995_080, "1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b"),
}
_WHISPER_GENERATION = {
    "tiny": (3_747, "a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512"),
    "base": (3_807, "444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4"),
    "small": (3_868, "71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53"),
}
_WHISPER_TOKENIZER = 2_480_466, "27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566"


def whisper(size: layout.WhisperSize) -> Sources:
    repository = f"openai/whisper-{size}"
    return {
        layout.TOKENIZER: Source(repository, "tokenizer.json", *_WHISPER_TOKENIZER),
        layout.GENERATION: Source(repository, "generation_config.json", *_WHISPER_GENERATION[size]),
        layout.WHISPER: Source(repository, "model.safetensors", *_WHISPER_WEIGHTS[size]),
    }


def total_bytes(*wanted: Sources) -> int:
    return sum(source.size for sources in wanted for source in sources.values())


def path_in(folder: Path, source: Source) -> Path:
    """Where it lies if each model was cloned into this folder."""
    return folder / source.repository.partition("/")[2] / source.name


def check(sources: Sources, folder: Path) -> None:
    for source in sources.values():
        path = path_in(folder, source)
        if not path.is_file():
            raise BadArgument(f"{path} is missing. Copy {source.name} of {source.repository} there.")
        if layout.checksum(path) != source.checksum:
            raise BadArgument(
                f"{path} is not the {source.name} of {source.repository} that this version knows. "
                "Get it again, or upgrade imessage-hub."
            )


def download(sources: Sources, folder: Path, progress: Callable[[float], None]) -> None:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    done = 0

    class Reporter(tqdm):  # type: ignore[misc]
        """The hub's client tells of progress only through a bar, so this one draws nowhere."""

        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float = 1) -> None:
            super().update(n)
            progress((done + self.n) / total_bytes(sources))

    for source in sources.values():
        target = path_in(folder, source).parent
        try:
            hf_hub_download(source.repository, source.name, local_dir=target, token=False, tqdm_class=Reporter)
        except Exception as error:  # the client passes on the errors of each of its transports
            raise Unavailable(
                f"Could not download {source.repository} ({type(error).__name__}). "
                "Check the network and the free disk space, or pass --from with a folder that has the models."
            ) from error
        done += source.size
