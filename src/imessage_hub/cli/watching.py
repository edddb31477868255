"""`imessage watch`."""

import sys
from typing import Annotated

import msgspec
from cyclopts import Parameter

from imessage_hub.cli.context import ChatName, invoker
from imessage_hub.cli.conversation import print_conversation
from imessage_hub.cli.screen import is_terminal, print_json, print_line, print_note
from imessage_hub.client.connection import Connection
from imessage_hub.core import clock
from imessage_hub.core.grant import CLI
from imessage_hub.core.model import Message
from imessage_hub.core.text import quoted
from imessage_hub.formats import shapes, transcript


def watch(
    *,
    chat: ChatName | None = None,
    json: Annotated[bool, Parameter(help="Print a line of JSON for each event.")] = False,
) -> None:
    """Print messages and other changes as they happen, until Ctrl-C."""
    connection = Connection(lambda operation, given: invoker().invoke(operation, CLI, given), invoker().close)
    events = connection.events(chat=chat)
    print_note("Watching. Stop with Ctrl-C.")
    for event in events:
        record, message = event.record, event.message
        if json:
            about = {"event": event.kind, **msgspec.to_builtins(record.data())}
            print_json(about | {"message": message and shapes.message_json(message)}, indent=-1)
        else:
            is_new = message and (record.reaction or event.kind == "message.created")
            _print_event(record.observed, message, None if is_new else ", ".join(record.changed) or event.kind)
        sys.stdout.flush()


def _print_event(observed: int, message: Message | None, change: str | None) -> None:
    time = (clock.local_iso(observed) or "")[11:19]
    if message and not is_terminal():  # one line for each event
        said = f"{transcript.speaker(message)}: {transcript.content(message, receipt=True)}"
        print(f"{time} {quoted(message.chat.title)} #{message.id}{f' ({change})' * bool(change)} {said}")
        return
    if change:
        print_line((f"{time} {change}", "dim italic"))
    print_conversation([message] if message else [], name_chats=True, reaches_end=True)
