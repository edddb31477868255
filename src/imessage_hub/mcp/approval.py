"""Holding a tool call open until the owner decides, so that it can answer sent or refused. It never approves."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import mcp_types as types
from mcp import MCPError
from mcp.server.context import ServerRequestContext

from imessage_hub.core.errors import Conflict, HubError
from imessage_hub.core.grant import Grant
from imessage_hub.core.lanes import run_in
from imessage_hub.mcp.replies import Reply
from imessage_hub.operations.invoker import Invoker
from imessage_hub.operations.writing import status
from imessage_hub.operations.written import Written

_LOOK_SECONDS, _MOST_OFFERS = 0.25, 200
_UNDER_WAY = ("queued", "sending", "accepted")
_INVITATION = "This waits for the owner's approval. Open the page to decide."
_FIRST_WITH_ROUNDS = "2026-07-28"
"""From this protocol revision on, a tool asks for input by answering, and the client calls it again."""


class ApprovalWait:
    def __init__(self, invoker: Invoker) -> None:
        self._invoker = invoker
        self._offered: dict[tuple[str, str], Reply] = {}

    def resumed(self, grant: Grant, state: str) -> Reply:
        """A client that was offered the page calls again. That call must only wait, and never write."""
        if (reply := self._offered.get((grant.principal, state))) is None:
            raise Conflict("This call was answered before, and nothing more was sent. Ask imessage_get_send_status.")
        return reply

    async def outcome(
        self, context: ServerRequestContext[Any, Any], grant: Grant, reply: Reply, *, may_offer: bool
    ) -> Reply | types.InputRequiredResult:
        session, receipt = context.session, reply.queued[0].receipt
        assert receipt
        assert reply.again
        abilities, url = session.client_capabilities, receipt.approval_url
        offer = None
        if may_offer and url and abilities and abilities.elicitation and abilities.elicitation.url is not None:
            if session.protocol_version >= _FIRST_WITH_ROUNDS:
                state = secrets.token_hex(16)
                self._offered = dict([*self._offered.items()][-_MOST_OFFERS:]) | {(grant.principal, state): reply}
                request = types.ElicitRequest(params=types.ElicitRequestURLParams(message=_INVITATION, url=url))
                return types.InputRequiredResult(input_requests={"approval": request}, request_state=state)
            if session.can_send_request:
                offer = asyncio.create_task(self._offer(context, url, receipt.request_id))
        try:
            return await self._decided(grant, reply.queued, reply.again)
        finally:
            if offer:
                offer.cancel()

    async def _offer(self, context: ServerRequestContext[Any, Any], url: str, request_id: str) -> None:
        with suppress(MCPError):  # whatever the client answers decides nothing
            await context.session.elicit_url(_INVITATION, url, request_id, context.request_id)

    async def _decided(self, grant: Grant, queued: list[Written], again: Callable[[], Reply]) -> Reply:
        deadline = time.monotonic() + self._invoker.settings.approval_wait

        def look() -> None:
            for one in queued:
                assert one.receipt
                one.take_over(self._invoker.peek(status, grant, {"request_id": one.receipt.request_id}))

        with suppress(HubError):  # the answer then gives the last status that was read
            while time.monotonic() < deadline and any(one.status in _UNDER_WAY for one in queued):
                await asyncio.sleep(_LOOK_SECONDS)
                await run_in("files", look)
        return again()
