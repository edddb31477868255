"""The imsg command: another route for plain sends, and a private bridge for edits."""

import msgspec

from imessage_hub.macos.applescript import Order
from imessage_hub.macos.outcome import DONE, Outcome
from imessage_hub.macos.system import Mac, run

_SEND_TIMEOUT, _EDIT_TIMEOUT, _STATUS_TIMEOUT = 180, 30, 10


class _Reply(msgspec.Struct):
    status: str = ""
    advanced_features: bool = False


def can_carry(text: str, files: int = 0) -> bool:
    """Text such as `-h` makes imsg exit 0 without acting, and it takes one file."""
    return not text.startswith("-") and files <= 1


def send(mac: Mac, order: Order, lock: int) -> Outcome:
    if mac.imsg is None:
        return Outcome("not_started", "IMESSAGE_SENDER is imsg, which is not installed. Install it, or set IMSG_BIN.")
    # Naming the service keeps imsg from falling back to SMS by itself.
    service = "sms" if order.route == "sms" else "imessage"
    arguments = ["--chat-guid", order.target] if order.route == "chat" else ["--to", order.target, "--service", service]
    arguments += ["--text", order.text] if order.text else []
    arguments += ["--file", *order.files] if order.files else []
    try:
        finished = run(mac.imsg, "send", *arguments, "--json", timeout=_SEND_TIMEOUT * mac.patience, inherit=[lock])
    except OSError as error:
        return Outcome("not_started", f"imsg could not start ({error.strerror}).")
    if finished.code == 0 and _reply(finished.output).status == "sent":
        return DONE
    # imsg's output can quote the message, so none of it is passed on. For the same reason, "not_started" in the
    # output proves nothing when the message holds that word.
    said = (finished.output + finished.errors).decode(errors="replace")
    doubtful = "may_have_completed" in said or "still_in_flight" in said or "not_started" in order.text
    if finished.code == 1 and "not_started" in said and not doubtful:
        advice = "imsg did not start the send. Run `imsg status` and check its permissions."
        return Outcome("not_started", advice, "missing" if "-1728" in said else "")
    return Outcome("unknown", "imsg ended without saying that it sent.")


def bridge_is_up(mac: Mac) -> bool:
    """Without the bridge, an edit command would kill and relaunch Messages."""
    if mac.imsg is None:
        return False
    try:
        return _reply(run(mac.imsg, "status", "--json", timeout=_STATUS_TIMEOUT).output).advanced_features
    except OSError:
        return False


def edit(mac: Mac, chat_guid: str, message_guid: str, part: int, text: str, lock: int) -> Outcome:
    arguments = ("--chat", chat_guid, "--message", message_guid, "--new-text", text, "--part", str(part), "--json")
    try:
        finished = run(mac.imsg or (), "edit", *arguments, timeout=_EDIT_TIMEOUT * mac.patience, inherit=[lock])
    except OSError as error:
        return Outcome("not_started", f"imsg could not start ({error.strerror}).")
    return DONE if finished.code == 0 else Outcome("unknown", "imsg's bridge did not confirm the edit.")


def _reply(output: bytes) -> _Reply:
    try:
        return msgspec.json.decode(output, type=_Reply)
    except msgspec.DecodeError:
        return _Reply()
