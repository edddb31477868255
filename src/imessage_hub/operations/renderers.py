"""How a surface keeps its renderings: one function for each operation that has its own."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Render = TypeVar("Render", bound=Callable[..., Any])


class Renderers(Generic[T]):
    def __init__(self, otherwise: Callable[[Any, Mapping[str, Any]], T] | None = None) -> None:
        self._otherwise = otherwise
        self._by_name: dict[str, Callable[[Any, Mapping[str, Any]], T]] = {}

    def of(self, *operations: str) -> Callable[[Render], Render]:
        """By name, so that a command need not import every operation to render one."""

        def register(render: Render) -> Render:
            self._by_name.update(dict.fromkeys(operations, render))
            return render

        return register

    def __contains__(self, operation: str) -> bool:
        return operation in self._by_name

    def __call__(self, operation: str, result: Any, arguments: Mapping[str, Any]) -> T:
        render = self._by_name.get(operation) or self._otherwise
        assert render, f"{operation} has no rendering here"
        return render(result, arguments)
