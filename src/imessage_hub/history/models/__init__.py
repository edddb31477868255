"""The optional models that help `find`. Importing this needs no extra, and nothing here downloads."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from imessage_hub.history.models import layout

if TYPE_CHECKING:
    from imessage_hub.history.models.reranker import Reranker
    from imessage_hub.history.models.words import Words
    from imessage_hub.history.ranking.table import Table


class _Loaded(NamedTuple):
    words: "Words"
    reranker: "Reranker"


class Models:
    """Loaded at first use, and again after each install. Any thread may call it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._learning = threading.Lock()
        self._learned: WeakKeyDictionary[Table, _Loaded] = WeakKeyDictionary()
        self._stamp: layout.Stamp | None = None
        self._loaded: _Loaded | str = layout.NOT_INSTALLED

    def related(self, word: str) -> list[tuple[str, float]]:
        """The other words that are nearest in meaning to a folded word, with their cosines, best first."""
        loaded = self._current()
        return [] if isinstance(loaded, str) else loaded.words.nearest(word)

    def learn(self, table: "Table") -> None:
        """Takes in the words of a word table, once."""
        loaded = self._current()
        with self._learning:
            if not isinstance(loaded, str) and self._learned.get(table) is not loaded:
                loaded.words.learn(table.commonest())
                self._learned[table] = loaded

    def rerank(self, query: str, passages: list[str]) -> list[float] | None:
        """A logit for how well each of the first passages answers the query. None without the models."""
        loaded = self._current()
        return None if isinstance(loaded, str) else loaded.reranker.logits(query, passages)

    def problem(self) -> str | None:
        """Why the models are not in use, with the cure."""
        loaded = self._current()
        if not isinstance(loaded, str):
            return None
        return loaded if layout.has_extra() else layout.NO_EXTRA

    @property
    def are_in_use(self) -> bool:
        return not isinstance(self._current(), str)

    def _current(self) -> _Loaded | str:
        """The models, or a sentence that says why there are none."""
        with self._lock:
            stamp = layout.stamp(self._folder, "find")
            if stamp != self._stamp:
                self._loaded = self._load() if stamp else layout.NOT_INSTALLED
                self._stamp = stamp
            return self._loaded

    def _load(self) -> _Loaded | str:
        try:
            from imessage_hub.history.models.reranker import Reranker
            from imessage_hub.history.models.words import Words
        except (ImportError, OSError):
            return layout.NO_EXTRA
        try:
            files = layout.verified(self._folder, "find")
            return _Loaded(Words(files), Reranker(files))
        except Exception:  # tokenizers raises plain Exception
            return f"The models in {self._folder} are damaged, or of another version. Run `imessage models install`."
