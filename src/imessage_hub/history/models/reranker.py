"""The cross-encoder, which reads a query and a passage together."""

from bisect import bisect_right
from itertools import accumulate
from pathlib import Path

import numpy as np

from imessage_hub.history.models import layout
from imessage_hub.history.models.encoder import in_parallel, load_encoder, load_tokenizer

_MAX_TOKENS = 96
"""Of the query and the passage together. The longer one loses its end."""
_MAX_CHARACTERS = 1000
_BATCH = 4
_TOKENS_IN_ALL = 2600
"""Time grows with the tokens read, so of long passages fewer are read."""


class Reranker:
    def __init__(self, files: Path) -> None:
        self._tokenizer = load_tokenizer(files, _MAX_TOKENS)
        self._encoder = load_encoder(files / layout.RERANKER)
        with np.load(files / layout.CLASSIFIER) as classifier:
            self._weight, self._bias = classifier["weight"], classifier["bias"]

    def logits(self, query: str, passages: list[str]) -> list[float]:
        """Of the first passages, as many as there is time for."""
        pairs = [self._tokenizer.encode(_readable(query), _readable(passage)) for passage in passages]
        pairs = pairs[: bisect_right([*accumulate(map(len, pairs))], _TOKENS_IN_ALL)]
        # A batch is padded to its longest row, so rows of like length go together.
        order = sorted(range(len(pairs)), key=lambda index: len(pairs[index]))
        logits = np.zeros(len(pairs))

        def read(batch: list[int]) -> None:
            output = self._encoder.forward_batch(
                [pairs[index].ids for index in batch], token_type_ids=[pairs[index].type_ids for index in batch]
            )
            logits[batch] = np.array(output.pooler_output) @ self._weight + self._bias

        list(in_parallel(read, [order[start : start + _BATCH] for start in range(0, len(order), _BATCH)]))
        return [float(logit) for logit in logits]


def _readable(text: str) -> str:
    """The tokenizer refuses half of a surrogate pair, and would read all of a long text before cutting it."""
    return text[:_MAX_CHARACTERS].encode(errors="ignore").decode()
