"""The owner-only socket on which this program's other commands reach the server."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec

from imessage_hub.core.lanes import run_in
from imessage_hub.core.settings import MAX_MEDIA_BYTES
from imessage_hub.macos import system
from imessage_hub.operations import answering, catalog
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.relay import LENGTH_BYTES, Question

_LONGEST_QUESTION = MAX_MEDIA_BYTES + (1 << 20)


@asynccontextmanager
async def listening(invoker: Invoker) -> AsyncIterator[str]:
    """Yields the socket's path."""
    # A socket's path is limited to about 100 bytes, which a state folder can exceed.
    preferred = str(invoker.settings.presence_dir)
    with tempfile.TemporaryDirectory(
        prefix="socket-", dir=preferred if len(preferred.encode()) < 80 else "/tmp"
    ) as folder:
        server = await asyncio.start_unix_server(partial(_serve, invoker), f"{folder}/s")
        try:
            yield f"{folder}/s"
        finally:
            server.close()


async def _serve(invoker: Invoker, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    loop = asyncio.get_running_loop()
    try:
        with suppress(OSError, EOFError, KeyError, msgspec.DecodeError):  # the caller then hears that we hung up
            length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
            if length > _LONGEST_QUESTION:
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
    """A child has the service's permissions. It answers on the caller's own socket."""
    program = system.own_program(answering.__name__)
    system.run(program, str(link), stdin=invoker.settings.encoded() + b"\n" + question, timeout=None, inherit=[link])
