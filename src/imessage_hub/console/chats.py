"""The list of conversations beside one of them, and the demo's composer."""

from functools import partial

from starlette.responses import RedirectResponse, Response

from imessage_hub.console.files import copy_of
from imessage_hub.console.searching import marked_words
from imessage_hub.console.visit import Visit
from imessage_hub.core.errors import BadContent, HubError
from imessage_hub.formats import html
from imessage_hub.operations import browsing, lookup, owner

_LISTED = 40


def chats(visit: Visit, error: HubError | None = None) -> Response:
    form = visit.form
    listed = visit.read(lookup.chats, limit=_LISTED, cursor=form["list"])
    chat = form["chat"].strip() or (f"chat:{listed.items[0].chat.id}" if listed.items else "")
    place = {"around": form["message"], "before": form["before"], "after": form["after"], "day": form["date"]}
    shown, drawn = None, ""
    # If the date or message that was asked for is wrong, the conversation's end is shown beside the error.
    for attempt in (place, {}) if chat else ():
        try:
            shown = visit.read(browsing.stretch, chat=chat, **attempt)
            break
        except HubError as refusal:
            error = error or refusal
    if shown:
        copies = partial(copy_of, login_key=visit.login_key)
        drawn = html.conversation(shown.messages, copies, focus=shown.focus, marking=marked_words(form))
    return visit.page("chats.html", error, listed=listed, shown=shown, drawn=drawn, is_placed=any(place.values()))


def write_as_other(visit: Visit) -> Response:
    form = visit.form
    try:
        chat = visit.read(lookup.chat, chat=form["chat"]).chat
        if not form["text"].strip() or form["sender"] not in [member.address for member in chat.members]:
            raise BadContent("Write a text, as one of this conversation's members.")
        visit.invoke(owner.receive, sender=form["sender"], text=form["text"], chat=chat.guid)
    except HubError as error:
        return chats(visit, error)
    return RedirectResponse(visit.link("chats", chat=chat.id, sender=form["sender"]), 303)
