"""The server's end of a relayed operation. As a program, it answers one question on an inherited socket."""

import logging
import socket
import sys
import time
from collections.abc import Callable

import msgspec

from imessage_hub.core import logs
from imessage_hub.core.errors import INTERNAL, HubError, ServerGone
from imessage_hub.core.settings import Settings
from imessage_hub.hub import Hub
from imessage_hub.operations import catalog
from imessage_hub.operations.caller import Caller
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.relay import Answer, Failure, Question, frame

log = logging.getLogger("imessage_hub.operations")

_PROGRESS_SECONDS = 0.1
_STALLED_SECONDS = 600


def answer(invoker: Invoker, question: Question, tell: Callable[[bytes], object]) -> bytes:
    """Returns the last frame. Progress goes out through `tell`; if that fails, the caller has gone and work ends."""
    told = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal told
        if time.monotonic() - told > _PROGRESS_SECONDS:
            told = time.monotonic()
            try:
                tell(frame(Answer(progress=(done, total))))
            except OSError:
                raise ServerGone("The caller has gone.") from None

    operation = catalog.by_name()[question.operation]
    try:
        caller = Caller(has_left=True)  # the process that asked records whether its caller got the answer
        result = invoker.invoke(
            operation, question.grant, question.arguments, label=question.label, progress=progress, caller=caller
        )
        return frame(Answer.of(result))
    except HubError as error:
        return frame(Answer(failure=Failure.of(error)))
    except Exception:
        log.exception("%s failed", operation.name)
        return frame(Answer(failure=Failure.of(HubError(INTERNAL))))


if __name__ == "__main__":
    encoded_settings, _, encoded_question = sys.stdin.buffer.read().partition(b"\n")
    settings = Settings.decoded(encoded_settings)
    logs.configure(settings.log_level)
    with socket.socket(fileno=int(sys.argv[1])) as link:
        link.settimeout(_STALLED_SECONDS)
        asked = msgspec.msgpack.decode(encoded_question, type=Question)
        link.sendall(answer(Invoker.serving(Hub(settings)), asked, link.sendall))
