"""The list of conversations beside one of them, and the demo's composer."""

from functools import partial

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from imessage_hub.console.files import copy_of
from imessage_hub.console.searching import marked_words
from imessage_hub.console.section import Handler
from imessage_hub.console.session import Form
from imessage_hub.console.viewing import Viewing, link
from imessage_hub.core.errors import BadContent, HubError
from imessage_hub.formats import html
from imessage_hub.operations import browsing, lookup, owner

_LISTED = 40


class Chats(Viewing):
    def handlers(self) -> dict[str, Handler]:
        composer: dict[str, Handler] = {"POST /console/chats": self._write_as_other}
        return {"GET /console/chats": self._chats} | (composer if self._hub.settings.demo else {})

    def _chats(self, request: Request, form: Form, error: HubError | None = None) -> Response:
        listed = self._read(lookup.chats, limit=_LISTED, cursor=form["list"])
        chat = form["chat"].strip() or (f"chat:{listed.items[0].chat.id}" if listed.items else "")
        place = {"around": form["message"], "before": form["before"], "after": form["after"], "day": form["date"]}
        shown, drawn = None, ""
        # If the date or message that was asked for is wrong, the conversation's end is shown beside the error.
        for attempt in (place, {}) if chat else ():
            try:
                shown = self._read(browsing.stretch, chat=chat, **attempt)
                break
            except HubError as refusal:
                error = error or refusal
        if shown:
            copies = partial(copy_of, login_key=request.scope["login_key"])
            drawn = html.conversation(shown.messages, copies, focus=shown.focus, marking=marked_words(form))
        return self._page(
            request,
            "chats.html",
            error,
            form=form,
            listed=listed,
            shown=shown,
            drawn=drawn,
            is_placed=any(place.values()),
        )

    def _write_as_other(self, request: Request, form: Form) -> Response:
        try:
            chat = self._read(lookup.chat, chat=form["chat"]).chat
            if not form["text"].strip() or form["sender"] not in [member.address for member in chat.members]:
                raise BadContent("Write a text, as one of this conversation's members.")
            self._invoke(owner.receive, sender=form["sender"], text=form["text"], chat=chat.guid)
        except HubError as error:
            return self._chats(request, form, error)
        return RedirectResponse(link(request, "chats", chat=chat.id, sender=form["sender"]), 303)
