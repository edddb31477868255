"""A stretch of conversation for a page of the console. It needs `conversation.css`."""

from collections.abc import Sequence

from imessage_hub.core import clock
from imessage_hub.core.model import Message
from imessage_hub.formats.html.bubbles import Bubbles, CopyOf, with_headings


def conversation(
    messages: Sequence[Message], copy_of: CopyOf, *, focus: int | None = None, marking: Sequence[str] = ()
) -> str:
    """The messages are oldest first. Copies hold ready URLs, whose server must not let a file run as a page."""
    bubbles, days = Bubbles(copy_of, marking, is_served=True), clock.Days()
    lines = []
    for message in messages:
        stamp, time = clock.utc_and_time(message.date, days)
        attributes = f'id="m{message.id}"' + ' aria-current="true"' * (message.id == focus)
        lines.append((stamp, bubbles.line(message, attributes, time).encode()))
    return f'<div class="conversation">\n{b"".join(with_headings(lines)).decode()}</div>'
