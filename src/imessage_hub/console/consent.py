"""The choices on the OAuth approval page: where they start, which would widen a grant, and the grant that they make."""

from collections.abc import Callable, Mapping
from typing import get_args

from imessage_hub.console.session import Form
from imessage_hub.core.grant import Grant, SendMode

_SEND_MODES: tuple[SendMode, ...] = get_args(SendMode)
"""From the narrowest to the widest."""
_AS_NOW = "(the ones that it has now)"


def starting_choices(present: Grant | None, lines: Mapping[str, str]) -> Form:
    """A client that authorizes again starts from what it has, so that approving without a look widens nothing.

    `lines` is from `names.lines_for`. It is empty for a visitor who is not logged in, and so may see no names.
    """
    grant, form = present or Grant("", send="ask", format="compact"), Form(b"")
    ticked = {"files": grant.files, "codes": grant.codes, "json": grant.format == "json"}
    form.update({name: "on" for name, is_on in ticked.items() if is_on})
    form.update(send=grant.send, chats=("\n".join(lines) or _AS_NOW) if grant.chats else "")
    return form


def widening_choices(present: Grant | None) -> set[str]:
    if present is None:
        return set()
    lacking = {"chats": present.chats is not None, "files": not present.files, "codes": not present.codes}
    return {name for name, lacks in lacking.items() if lacks} | {*_SEND_MODES[_SEND_MODES.index(present.send) + 1 :]}


def chosen_grant(
    name: str,
    form: Form,
    present: Grant | None,
    lines: Mapping[str, str],
    pin: Callable[[list[str]], tuple[str, ...]],
    *,
    may_write: bool,
) -> Grant:
    start = starting_choices(present, lines)
    send = next(mode for given in (form, start) for mode in _SEND_MODES if mode == given["send"])
    typed = [line.strip() for line in form.get("chats", start["chats"]).splitlines() if line.strip()]
    # A line that is already granted is not looked up again: today it could stand for more, or for nothing.
    granted = (present and present.chats) or ()
    typed = [chat for line in typed for chat in (granted if line == _AS_NOW and granted else [lines.get(line, line)])]
    kept, added = [line for line in typed if line in granted], [line for line in typed if line not in granted]
    chats = tuple(dict.fromkeys((*kept, *(pin(added) if added else ())))) if typed else None
    return Grant(
        name,
        chats,
        send if may_write else "never",
        files=bool(form["files"]),
        codes=bool(form["codes"]),
        format="json" if form["json"] else "compact",
    )
