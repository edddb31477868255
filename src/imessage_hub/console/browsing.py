"""The archive's pages."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from imessage_hub.console.section import Handler, Section, go_to
from imessage_hub.console.session import Form
from imessage_hub.core.errors import BadContent
from imessage_hub.formats import wording
from imessage_hub.operations import lookup, owner, reading


class Browsing(Section):
    def handlers(self) -> dict[str, Handler]:
        return (
            {"GET /console/demo": self._demo, "POST /console/demo": self._write_as_other}
            if self._hub.settings.demo
            else {}
        )

    def _demo(self, request: Request, form: Form) -> Response:
        chats = self._invoke(lookup.chats, with_last=False).items
        chat = self._invoke(lookup.chat, chat=form["chat"]).chat if form["chat"] else chats[0].chat
        messages = self._invoke(reading.messages, chat=chat.guid, limit=40).items
        describe = partial(wording.descriptions, quote=wording.plain_quote)
        return self._sessions.page(
            request,
            "demo.html",
            chats=chats,
            chat=chat,
            messages=messages,
            describe=describe,
            tapback=wording.tapback_symbol,
        )

    def _write_as_other(self, request: Request, form: Form) -> Response:
        chat = self._invoke(lookup.chat, chat=form["chat"]).chat
        if not form["text"].strip() or form["sender"] not in [member.address for member in chat.members]:
            raise BadContent("Write a text, as one of this conversation's members.")
        self._invoke(owner.receive, sender=form["sender"], text=form["text"], chat=chat.guid)
        return go_to(f"/console/demo?chat={chat.id}", request.scope["login_key"])
