"""Commands for the pretend Mac. They never touch real Messages, with or without --demo."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from imessage_hub.cli import context
from imessage_hub.cli.context import ChatName, Json, invoke
from imessage_hub.cli.screen import print_result, progress_bar
from imessage_hub.core.errors import BadArgument
from imessage_hub.operations import owner

demo = App(name="demo", group="Run", help="Play the other side in the demo, or write a large archive.")


@demo.command
def receive(
    sender: Annotated[str, Parameter(help="A phone number, an email or a contact's name.")],
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    chat: Annotated[
        ChatName | None, Parameter(help="A group to write in. Default: the sender's own conversation.")
    ] = None,
    json: Json = False,
) -> None:
    """Have someone write to you."""
    context.use_demo()
    message_id = invoke(owner.receive, sender=sender, text=text, chat=chat)
    print_result({"msg_id": message_id}, f"Received #{message_id}.", json=json)


@demo.command
def generate(
    folder: Path,
    /,
    *,
    messages: int = 100_000,
    chats: int = 300,
    contacts: int = 200,
    links: Annotated[float, Parameter(help="The share of messages that are links.")] = 0.01,
    edits: Annotated[float, Parameter(help="The share that were edited.")] = 0.002,
    backfilled: Annotated[int, Parameter(help="How many arrive late with old dates, as from iCloud.")] = 0,
    seed: int = 1,
    schema: Annotated[Path | None, Parameter(help="SQL for the tables, instead of the simulator's own.")] = None,
) -> None:
    """Write a fictional archive of any size. Use it with IMESSAGE_DEMO_DIR=FOLDER and --demo."""
    from imessage_hub.simulator.bulk import Shape, write_archive
    from imessage_hub.simulator.demo import fill

    if chats < 1 or min(messages, contacts, backfilled) < 0:
        raise BadArgument("--chats must be at least 1, and no count may be negative.")
    shape = Shape(messages, chats, contacts, links, edits, backfilled, seed)
    tables = schema.read_text() if schema else None
    with progress_bar():
        was_empty = fill(folder.absolute(), lambda home: write_archive(home, shape, tables))
    if not was_empty:
        raise BadArgument(f"{folder} already holds a chat.db. Choose an empty folder.")
    print(f"Wrote {folder}. Try: IMESSAGE_DEMO_DIR={folder} imessage --demo list")
