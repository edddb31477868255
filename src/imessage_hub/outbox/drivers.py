"""Which program carries out a plan, and what it is told."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import quote

from msgspec import Struct

from imessage_hub.core.grant import OWNER
from imessage_hub.history.archive import Archive
from imessage_hub.macos import applescript, imsg
from imessage_hub.macos.outcome import DONE, Outcome
from imessage_hub.macos.system import Mac, run
from imessage_hub.macos.window import job as window
from imessage_hub.outbox import onscreen
from imessage_hub.outbox.changes import Change, React, own_tapback
from imessage_hub.outbox.plan import Plan
from imessage_hub.outbox.turn import wait_for_rows

_OPENING_READS_SECONDS = 1.5
_LOADING_SECONDS = (0.5, 1.5, 4)


class Driver(Struct):
    name: str
    act: Callable[[int], Outcome]
    """Takes the outbox's lock, for its child process to hold."""


def driver_for(archive: Archive, mac: Mac, plan: Plan, staged: list[str]) -> Driver:
    """Prepares all that it can now, so that a failure here still proves that nothing was sent."""
    chat, target, write = plan.chat, plan.target, plan.write
    if plan.route in ("chat", "address"):
        return script_for(archive, mac, plan, staged)
    if chat is None:
        job = onscreen.group_job(archive, plan.recipients, plan.text)
    elif plan.route == "bridge" and target:
        part = target.parts[0].index if target.parts else 0
        return Driver("imsg", lambda lock: imsg.edit(mac, chat.guid, target.guid, part, plan.text, lock))
    elif plan.action == "read":
        return _marking_read(archive, mac, plan)
    elif isinstance(write, React) and target:
        tapback = write.tapback or own_tapback(target)
        job = onscreen.chat_job(archive, "react", chat, target, tapback=tapback, add=write.tapback is not None)
    else:
        action = "reply" if plan.is_send else plan.action
        job = onscreen.chat_job(archive, action, chat, target, text=plan.text, files=staged)
    return Driver("Accessibility", lambda lock: window.perform(mac, job, lock))


def script_for(archive: Archive, mac: Mac, plan: Plan, staged: list[str], *, sms: bool = False) -> Driver:
    account = "sms" if sms or plan.service in ("SMS", "RCS") else plan.account
    order = applescript.Order("sms" if sms else "address", plan.recipients[0].key, account, "", plan.text, staged)
    if plan.route == "chat" and plan.chat:
        order.route, order.target = "chat", plan.chat.guid
        order.stand_in = "" if plan.chat.is_group else plan.recipients[0].address
    needs_account = order.route == "address" and plan.account  # imsg cannot choose an account.
    by_imsg = archive.settings.sender == "imsg" and imsg.can_carry(plan.text, len(staged)) and not needs_account
    send = partial(imsg.send if by_imsg else applescript.send, mac, order)
    if plan.chat and plan.chat.is_group:
        with archive.reading(OWNER) as view:
            row = view.directory.tables.chats[plan.chat.id]
        send = partial(_loading_the_group, mac, row.group_id or row.identifier, send)
    return Driver("imsg" if by_imsg else "AppleScript", send)


def _loading_the_group(mac: Mac, group_id: str, send: Callable[[int], Outcome], lock: int) -> Outcome:
    """Messages does not know a group that has been quiet for months until it is opened.

    Trying again is safe, because an attempt that ends as `missing` has sent nothing."""
    outcome = send(lock)
    if outcome.cause != "missing" or mac.opener is None:
        return outcome
    with suppress(OSError):
        run(mac.opener, "-g", f"imessage:open?groupid={quote(group_id, safe='')}", timeout=10)
    for pause in _LOADING_SECONDS:
        time.sleep(pause * mac.patience)
        if (outcome := send(lock)).cause != "missing":
            break
    return outcome


def shows_change(archive: Archive, plan: Plan, seconds: float) -> bool:
    def is_done() -> bool:
        with archive.reading(OWNER) as view:
            return isinstance(plan.write, Change) and plan.write.look(view).is_done

    return wait_for_rows(archive.db, seconds, is_done)


def _marking_read(archive: Archive, mac: Mac, plan: Plan) -> Driver:
    assert plan.chat
    opening, marking = (onscreen.chat_job(archive, action, plan.chat) for action in ("open", "mark_read"))

    def act(lock: int) -> Outcome:
        # Opening the chat may read it already, and the shortcut would then mark it unread.
        if (opened := window.perform(mac, opening, lock)).kind != "done":
            return DONE if shows_change(archive, plan, 0) else opened
        is_read = shows_change(archive, plan, _OPENING_READS_SECONDS * mac.patience)
        return DONE if is_read else window.perform(mac, marking, lock)

    return Driver("Accessibility", act)
