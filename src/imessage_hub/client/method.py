"""Turning an operation into a method with the operation's own signature."""

from collections.abc import Callable
from typing import Any, Generic

from imessage_hub.core.errors import UnknownArgument
from imessage_hub.operations.operation import Operation, P, R


class Transport:
    """What a `Method` needs of the object that it belongs to."""

    def _call(self, operation: Operation[..., R], arguments: dict[str, Any]) -> R:
        raise NotImplementedError


class Method(Generic[P, R]):
    def __init__(self, operation: Operation[P, R]) -> None:
        self._operation = operation
        self.__doc__ = operation.summary

    def __get__(self, transport: Transport, _: type) -> Callable[P, R]:
        operation = self._operation
        places = [one.key for one in operation.parameters if one.is_positional]

        def method(*by_place: P.args, **by_name: P.kwargs) -> R:
            if len(by_place) > len(places) or not by_name.keys().isdisjoint(places[: len(by_place)]):
                raise UnknownArgument(f"{operation.name} takes {', '.join(places) or 'nothing'} by place, each once.")
            return transport._call(operation, dict(zip(places, by_place, strict=False)) | by_name)

        method.__name__, method.__doc__ = operation.name, operation.summary
        vars(method)["__signature__"] = operation.signature
        return method
