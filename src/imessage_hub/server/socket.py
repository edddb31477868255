"""The owner-only socket on which this program's other commands reach the server."""

import asyncio
import hashlib
import os
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from imessage_hub.core import scratch
from imessage_hub.core.files import file_lock
from imessage_hub.core.lanes import run_in
from imessage_hub.macos import system
from imessage_hub.operations import answering, catalog
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.relay import LENGTH_BYTES, LONGEST_QUESTION, Question


@asynccontextmanager
async def listening(invoker: Invoker) -> AsyncIterator[str]:
    """Yields the socket's path."""
    with _own_folder(invoker.settings.presence_dir) as folder:
        server = await asyncio.start_unix_server(partial(_serve, invoker), f"{folder}/s")
        try:
            yield f"{folder}/s"
        finally:
            server.close()


@contextmanager
def _own_folder(state: Path) -> Iterator[str]:
    """A new owner-only folder, locked while this process lives. The folders of killed servers are removed first."""
    parent, prefix = state, "socket-"
    if len(bytes(state)) >= 80:  # a socket's path is limited to about 100 bytes
        parent, prefix = Path("/tmp"), f"socket-{hashlib.sha256(bytes(state)).hexdigest()[:12]}-"
    with ExitStack() as held:
        # Servers that start together take turns, so that none finds another's folder before it is locked.
        with file_lock(state / "socket.lock"):
            scratch.remove_abandoned(parent.glob(f"{prefix}*"), _remove)
            folder = held.enter_context(tempfile.TemporaryDirectory(prefix=prefix, dir=parent))
            held.callback(os.close, scratch.hold(Path(folder)))
        yield folder


def _remove(folder: Path) -> None:
    """Another user's folder stays, and so does one with more than a socket in it."""
    if folder.lstat().st_uid == os.getuid():
        (folder / "s").unlink(missing_ok=True)
        folder.rmdir()


async def _serve(invoker: Invoker, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    try:
        with suppress(OSError, EOFError, KeyError, msgspec.DecodeError):  # the caller sees the socket close
            length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
            if length > LONGEST_QUESTION:
                return
            encoded = await reader.readexactly(length)
            question = msgspec.msgpack.decode(encoded, type=Question)
            offer = catalog.by_name()[question.operation].offer
            if offer.runs_apart:
                link = writer.get_extra_info("socket").fileno()
                await run_in(offer.lane, partial(_answer_apart, invoker, encoded, link))
                return

            def tell(frame: bytes) -> None:
                if writer.is_closing() or reader.at_eof():
                    raise BrokenPipeError
                loop.call_soon_threadsafe(writer.write, frame)

            writer.write(await run_in(offer.lane, partial(answering.answer, invoker, question, tell)))
            await writer.drain()
    finally:
        writer.close()


def _answer_apart(invoker: Invoker, question: bytes, link: int) -> None:
    """Runs a slow operation in a child process, which has the server's permissions and answers the caller itself."""
    program = system.own_program(answering.__name__)
    system.run(program, str(link), stdin=invoker.settings.encoded() + b"\n" + question, timeout=None, inherit=[link])
