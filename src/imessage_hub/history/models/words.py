"""Related words, from a vector for each whole word of the embedding model's vocabulary."""

from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

import ctranslate2
import numpy as np

from imessage_hub.history.models import layout
from imessage_hub.history.models.encoder import Floats, in_parallel, load_encoder, load_tokenizer

_LEAST_COSINE = 0.18
_MOST_NEAR, _MOST_LEARNED = 600, 10_000
_DIMENSIONS = 256
_BATCH = 64
_MAX_TOKENS = 8
"""With the two markers. A word of more pieces than that means nothing to the model."""


class Words:
    def __init__(self, files: Path) -> None:
        self._tokenizer = load_tokenizer(files, _MAX_TOKENS + 1)
        self._encoder = load_encoder(files / layout.EMBEDDER)
        with np.load(files / layout.WORDS) as table:
            self._words: list[str] = table["words"].tobytes().decode().split()
            self._centre, self._axes = table["centre"], table["axes"]
            # numpy has no fast product of int8, so they are widened once.
            self._vectors = _normalise(table["vectors"].astype(np.float32))
        self._rows = {word: row for row, word in enumerate(self._words)}
        self._learned: tuple[list[str], Floats] = [], self._vectors[:0]

    def learn(self, words: Iterable[str]) -> None:
        """The model's own list lacks many everyday words, such as sushi. These are kept in memory only."""
        known, vectors = self._learned
        seen = {*known}
        wanted = [
            *islice(
                (word for word in words if word not in self._rows and word not in seen),
                max(0, _MOST_LEARNED - len(known)),
            )
        ]
        if new := self._unlisted(wanted):
            self._learned = [*known, *new], np.concatenate((vectors, np.array(list(new.values()))))

    def nearest(self, word: str) -> list[tuple[str, float]]:
        row = self._rows.get(word)
        vector = self._unlisted([word]).get(word) if row is None else self._vectors[row]
        if vector is None:
            return []
        found: list[tuple[str, float]] = []
        for known, vectors in ((self._words, self._vectors), self._learned):
            # Unlike `@`, einsum wakes no BLAS threads, which would spin against the reranker.
            cosines = np.einsum("ij,j->i", vectors, vector)
            near = np.flatnonzero(cosines >= _LEAST_COSINE)
            near = near[np.argsort(cosines[near])[-_MOST_NEAR:]]
            found += zip(map(known.__getitem__, near.tolist()), cosines[near].tolist(), strict=True)
        return sorted((pair for pair in found if pair[0] != word), key=lambda pair: -pair[1])

    def _unlisted(self, words: list[str]) -> dict[str, Floats]:
        by_length: dict[int, dict[str, list[int]]] = {}
        for word in filter(_is_word, words):
            encoding = self._tokenizer.encode(word)
            if len(encoding.ids) <= _MAX_TOKENS and "[UNK]" not in encoding.tokens:
                by_length.setdefault(len(encoding.ids), {})[word] = encoding.ids

        def embedded(batch: dict[str, list[int]]) -> dict[str, Floats]:
            centred = _embed(self._encoder, list(batch.values())) - self._centre
            return dict(zip(batch, _normalise(np.einsum("ij,jk->ik", centred, self._axes)), strict=True))

        groups = [list(group.items()) for group in by_length.values()]
        batches = [dict(alike[start : start + _BATCH]) for alike in groups for start in range(0, len(alike), _BATCH)]
        return {word: vector for some in in_parallel(embedded, batches) for word, vector in some.items()}


def write_table(files: Path, progress: Callable[[float], None]) -> None:
    """Embeds each word alone. Centring takes out what all lone words have in common."""
    tokenizer, encoder = load_tokenizer(files, _MAX_TOKENS), load_encoder(files / layout.EMBEDDER)
    words = sorted(filter(_is_word, tokenizer.get_vocab()))
    batches = []
    tokens = [tokenizer.encode(word).ids for word in words]
    for batch in in_parallel(
        lambda start: _embed(encoder, tokens[start : start + _BATCH]), range(0, len(words), _BATCH)
    ):
        batches.append(batch)
        progress(min(1, len(batches) * _BATCH / len(words)))
    vectors = np.concatenate(batches)
    centre = vectors.mean(axis=0)
    vectors -= centre
    axes = np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -_DIMENSIONS:]
    reduced = vectors @ axes
    np.savez(
        files / layout.WORDS,
        words=np.frombuffer(" ".join(words).encode(), np.uint8),
        centre=centre,
        axes=axes,
        vectors=np.rint(reduced * 127 / np.abs(reduced).max(axis=1, keepdims=True)).astype(np.int8),
    )


def _is_word(text: str) -> bool:
    """The model knows English, and has only single letters of other scripts."""
    return len(text) > 1 and text.isascii() and text.isalpha()


def _embed(encoder: ctranslate2.Encoder, tokens: list[list[int]]) -> Floats:
    """The rows must be equally long, or the mean would count padding."""
    return _normalise(np.array(encoder.forward_batch(tokens).last_hidden_state).mean(axis=1))


def _normalise(vectors: Floats) -> Floats:
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return vectors
