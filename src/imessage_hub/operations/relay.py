"""Operations across processes: a question and its answers, as MessagePack behind a length."""

import socket
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from imessage_hub import __version__
from imessage_hub.core import errors, presence
from imessage_hub.core.grant import Grant
from imessage_hub.core.settings import MAX_MEDIA_BYTES, Settings
from imessage_hub.operations.operation import Operation, Progress, R

LENGTH_BYTES = 4
LONGEST_QUESTION = MAX_MEDIA_BYTES + (1 << 20)
MEDIA_TYPE, VERSION_HEADER = "application/vnd.msgpack", "X-Imessage-Hub-Version"
"""Over HTTP, the arguments are the body and the answer needs no length."""


class Question(Struct):
    operation: str
    arguments: dict[str, Any]
    grant: Grant
    """Whoever can open the socket is the owner, and states the grant to act under."""
    label: str


class Failure(Struct):
    """An error, in a form that becomes the same error again."""

    kind: str
    message: str
    attributes: dict[str, Any]

    @classmethod
    def of(cls, error: errors.HubError) -> "Failure":
        kind = next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return cls(kind, error.message, vars(error) | {"code": error.code})

    def error(self) -> errors.HubError:
        kind = getattr(errors, self.kind, None)
        is_ours = isinstance(kind, type) and issubclass(kind, errors.HubError)
        error: errors.HubError = Exception.__new__(kind if is_ours else errors.HubError, self.message)  # type: ignore[arg-type]
        vars(error).update(self.attributes, fields=tuple(self.attributes.get("fields", ())))
        return error


class Answer(Struct, omit_defaults=True):
    """A call gets any number of answers with progress, and then one with the result or the failure."""

    result: msgspec.Raw = msgspec.Raw()
    failure: Failure | None = None
    progress: tuple[int, int] | None = None

    @classmethod
    def of(cls, result: object) -> "Answer":
        return cls(msgspec.Raw(msgspec.msgpack.encode(result)))

    def outcome(self, operation: Operation[..., R]) -> R:
        if self.failure:
            raise self.failure.error()
        try:
            result: R = _decoder(operation.returns).decode(self.result)
        except msgspec.ValidationError as error:
            raise errors.HubError(f"The server's answer holds a value of an unexpected kind ({error}).") from None
        return result


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)


def frame(content: Question | Answer) -> bytes:
    body = msgspec.msgpack.encode(content)
    return len(body).to_bytes(LENGTH_BYTES) + body


def connect(settings: Settings, *, on_any_archive: bool) -> socket.socket | None:
    """None if no server runs. Nothing was handed over then, so the caller is free to do the work itself."""
    server = presence.find(settings.presence_dir)
    if server is None or not (on_any_archive or server.chat_db == str(settings.chat_db)):
        return None
    if server.version != __version__:
        raise errors.Unsupported(
            "The running server is another version of imessage-hub. Restart it, with `imessage service install` "
            "if it is the service."
        )
    link = socket.socket(socket.AF_UNIX)
    try:
        link.connect(server.socket)
    except OSError:
        link.close()
        return None
    return link


def ask(link: socket.socket, operation: Operation[..., R], question: Question, progress: Progress | None) -> R:
    with link:
        if len(framed := frame(question)) > LONGEST_QUESTION:
            raise errors.BodyTooLarge(f"Nothing was done. A call may carry at most {MAX_MEDIA_BYTES:,} bytes.")
        try:
            link.sendall(framed)
            for answer in _answers(link):
                if not answer.progress:
                    break
                if progress:
                    progress(*answer.progress)
        except (OSError, msgspec.DecodeError):
            is_write = operation.offer.lane == "write"
            doubt = " It may have acted: look at the conversation before trying again." if is_write else ""
            raise errors.ServerGone(f"The server stopped during this call.{doubt}") from None
    return answer.outcome(operation)


def _answers(link: socket.socket) -> Iterator[Answer]:
    with link.makefile("rb") as incoming:
        while True:
            yield _decoder(Answer).decode(incoming.read(int.from_bytes(incoming.read(LENGTH_BYTES))))
