"""Which program carries out a plan, and what it is told."""

from collections.abc import Callable

from msgspec import Struct

from imessage_hub.core.grant import OWNER
from imessage_hub.history.archive import Archive
from imessage_hub.macos import applescript, imsg
from imessage_hub.macos.outcome import DONE, Outcome
from imessage_hub.macos.system import Mac
from imessage_hub.macos.window import job as window
from imessage_hub.outbox import onscreen
from imessage_hub.outbox.changes import Change, React, own_tapback
from imessage_hub.outbox.plan import Plan
from imessage_hub.outbox.turn import wait_for_rows

_OPENING_READS_SECONDS = 1.5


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
    order = applescript.Order("sms" if sms else "address", plan.recipients[0].key, plan.account, "", plan.text, staged)
    if plan.route == "chat" and plan.chat:
        order.route, order.target = "chat", plan.chat.guid
        order.stand_in = "" if plan.chat.is_group or not plan.account else plan.recipients[0].address
    needs_account = order.route == "address" and archive.settings.sender_account  # which imsg cannot choose
    if archive.settings.sender == "imsg" and imsg.can_carry(plan.text, len(staged)) and not needs_account:
        return Driver("imsg", lambda lock: imsg.send(mac, order, lock))
    return Driver("AppleScript", lambda lock: applescript.send(mac, order, lock))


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
