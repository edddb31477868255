"""What both models run on. They share one vocabulary, and so one tokenizer."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from imessage_hub.history.models import layout

Floats = NDArray[np.float32]
THREADS = max(2, min(4, (os.cpu_count() or 1) // 2))
"""On a machine with many cores, half of them stay free for other callers."""
_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")


def load_encoder(folder: Path) -> ctranslate2.Encoder:
    """One thread for each batch: models this small run twice as fast that way as with all threads on one batch."""
    return ctranslate2.Encoder(str(folder), device="cpu", compute_type="int8", inter_threads=THREADS, intra_threads=1)


def in_parallel(work: Callable[[_Batch], _Result], batches: Iterable[_Batch]) -> Iterator[_Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        yield from pool.map(work, batches)


def load_tokenizer(files: Path, max_tokens: int) -> Tokenizer:
    tokenizer: Tokenizer = Tokenizer.from_file(str(files / layout.TOKENIZER))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def load_vocabulary(files: Path) -> list[str]:
    """Every token, in the order of their ids."""
    ids = Tokenizer.from_file(str(files / layout.TOKENIZER)).get_vocab()
    return sorted(ids, key=ids.__getitem__)
