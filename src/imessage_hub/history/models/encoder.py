"""What both models run on. They share one vocabulary, and so one tokenizer."""

import os
from pathlib import Path

import ctranslate2
import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from imessage_hub.history.models import layout

Floats = NDArray[np.float32]


def load_encoder(folder: Path) -> ctranslate2.Encoder:
    # Of many cores, half stay free for other callers. These small models gain little from more than four.
    threads = max(2, min(4, (os.cpu_count() or 1) // 2))
    return ctranslate2.Encoder(str(folder), device="cpu", compute_type="int8", intra_threads=threads)


def load_tokenizer(files: Path, max_tokens: int) -> Tokenizer:
    tokenizer: Tokenizer = Tokenizer.from_file(str(files / layout.TOKENIZER))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    return tokenizer


def load_vocabulary(files: Path) -> list[str]:
    """Every token, in the order of their ids."""
    ids = Tokenizer.from_file(str(files / layout.TOKENIZER)).get_vocab()
    return sorted(ids, key=ids.__getitem__)
