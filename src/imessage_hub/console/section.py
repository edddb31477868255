"""What every group of the console's pages has to work with."""

from collections.abc import Callable

from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from imessage_hub.console.session import Form, Sessions
from imessage_hub.core.grant import OWNER
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.operation import Operation, R

Handler = Callable[[Request, Form], Response]


class Section:
    def __init__(self, invoker: Invoker, sessions: Sessions) -> None:
        self._invoker = invoker
        self._hub = invoker.hub
        self._sessions = sessions

    def handlers(self) -> dict[str, Handler]:
        """By method and path."""
        raise NotImplementedError

    def _invoke(self, operation: Operation[..., R], **arguments: object) -> R:
        return self._invoker.invoke(operation, OWNER, arguments)


def go_to(address: str, key: str) -> Response:
    return RedirectResponse(URL(address).include_query_params(key=key), 303)
