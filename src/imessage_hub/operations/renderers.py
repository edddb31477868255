"""How a surface keeps its renderings: one function for each operation that has its own."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from imessage_hub.core.text import quoted
from imessage_hub.formats import wording
from imessage_hub.operations.pages import Messages

T = TypeVar("T")
Arguments = Mapping[str, Any]
Render = TypeVar("Render", bound=Callable[..., Any])


class Renderers(Generic[T]):
    def __init__(self, otherwise: Callable[[Any, Arguments], T] | None = None) -> None:
        self._otherwise = otherwise
        self._by_name: dict[str, Callable[[Any, Arguments], T]] = {}

    def of(self, *operations: str) -> Callable[[Render], Render]:
        """By name, so that a command need not import every operation to render one."""

        def register(render: Render) -> Render:
            self._by_name.update(dict.fromkeys(operations, render))
            return render

        return register

    def __contains__(self, operation: str) -> bool:
        return operation in self._by_name

    def __call__(self, operation: str, result: Any, arguments: Arguments) -> T:
        render = self._by_name.get(operation) or self._otherwise
        assert render, f"{operation} has no rendering here"
        return render(result, arguments)


def search_notes(page: Messages, find: str) -> Iterator[str]:
    """What a person and a model are told alike. `find` is what the surface calls the forgiving search."""
    if page.nearest is not None:
        spellings = f"The nearest spellings: {', '.join(map(quoted, page.nearest))}. " if page.nearest else ""
        yield f"{spellings}{find} forgives typos and other wordings."
    if page.has_unread_files:
        yield wording.UNREAD_FILES
    if page.total is not None:
        yield f"Matches in all: {page.total}."
    if page.ranked_only:
        yield f"Only the newest {page.ranked_only:,} matches were ranked."
