"""How an attempt to drive Messages ended. What counts is whether it had begun, not the error's number."""

from typing import Literal

from msgspec import Struct


class Outcome(Struct, frozen=True):
    kind: Literal["done", "not_started", "unknown"]
    """`done` means only that Messages took the order; chat.db says what came of it."""
    detail: str = ""
    cause: Literal["", "permission", "draft", "error", "missing"] = ""
    """With `error`, Messages has answered and will do no more. With `missing`, it does not know the destination."""


DONE = Outcome("done")
NO_MESSAGES = Outcome(
    "not_started", "This system has no Messages app, so nothing can be sent. Run this on a Mac, or try --demo."
)
