"""Parameters that several operations share."""

from datetime import date
from typing import Annotated

from imessage_hub.operations.parameter import About

_CHAT = About("Person's name, phone, email, group name or chat id", example="Alex Rivera")
_MESSAGE = About("A msg_id, or a GUID", least=1, example=30)

ChatName = Annotated[str, _CHAT]
AnyChat = Annotated[str | None, _CHAT]
MessageId = Annotated[int | str, _MESSAGE]
AnyMessage = Annotated[int | str | None, _MESSAGE]
Sender = Annotated[str | None, About("Name, address or me")]
Limit = Annotated[int, About("How many in a page", least=1)]
AnyLimit = Annotated[int | None, About("How many in a page", least=1)]
Cursor = Annotated[str | None, About("From the previous page")]
Start = Annotated[str | date | None, About("2026-03-14, March, yesterday, 3d", "from", example="March 2026")]
End = Annotated[str | date | None, About("A day or month counts in full", "to", example="yesterday")]
Since = Annotated[int | None, About("Only what arrived after this id", example=103)]
Before = Annotated[int | None, About("Page back from this msg_id", least=1)]
DryRun = Annotated[bool, About("Check and preview only")]
