"""MCP on standard input and output."""

import anyio
from mcp.server.stdio import stdio_server
from msgspec import structs

from imessage_hub.core.grant import Grant
from imessage_hub.core.memory import share_one_heap
from imessage_hub.mcp.server import Context, MessagesServer
from imessage_hub.operations.invoker import Invoker


def serve_stdio(invoker: Invoker, grant: Grant) -> None:
    def grant_of(context: Context) -> Grant:
        """An assistant keeps its requests and keys across its restarts, and shares them with no other."""
        said = context.session.client_params
        name = grant.assistant or (said.client_info.name[:100] if said else "")
        return structs.replace(grant, assistant=name or "unnamed")

    share_one_heap()
    server = MessagesServer(invoker, grant_of)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(run)
