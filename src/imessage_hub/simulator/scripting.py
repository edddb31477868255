"""What Messages offers to a script: its chats, accounts and participants, and `send`."""

from contextlib import closing
from pathlib import Path
from typing import Literal, NamedTuple

from imessage_hub.simulator.behaviour import Behaviour
from imessage_hub.simulator.store import ACCOUNT, SMS_ACCOUNT, Store

WRONG_TYPE = -1700
TIMED_OUT = -1712
INVALID_INDEX = -1719
NO_SUCH_OBJECT = -1728
NOT_AUTHORIZED = -1743


class ScriptError(Exception):
    """An error that a script can catch. Its one argument is AppleScript's number for it."""


class Account(NamedTuple):
    id: str


class Destination(NamedTuple):
    route: Literal["chat", "address", "sms"]
    target: str
    account: str = ""

    def chat_in(self, store: Store) -> int:
        if self.route == "chat":
            return int(store.value("SELECT ROWID FROM chat WHERE guid = ?", self.target))
        if self.route == "sms":
            return store.chat(self.target, service="SMS")
        return store.chat(self.target, account_id=self.account)


class Order(NamedTuple):
    """A text and the files that follow it to the same place."""

    to: Destination
    text: str
    files: list[str]


class ScriptedMessages:
    def __init__(self, home: Path, behaviour: Behaviour) -> None:
        self.orders: list[Order] = []
        self._home = home
        self._behaviour = behaviour

    def _require_automation(self) -> None:
        if not self._behaviour.automation:
            raise ScriptError(NOT_AUTHORIZED)

    def chat(self, guid: str) -> Destination:
        self._require_automation()
        fault, log = self._behaviour.fault, self._home / "simulator.log"
        with closing(Store(self._home)) as store:
            group_id = store.value("SELECT ifnull(group_id, chat_identifier) FROM chat WHERE guid = ?", guid)
        was_opened = log.exists() and f"imessage:open?groupid={group_id}" in log.read_text()
        if not group_id or fault == "forgotten_chat" or (fault == "unloaded_group" and not was_opened):
            raise ScriptError(NO_SUCH_OBJECT)
        return Destination("chat", guid)

    def imessage_account(self) -> Account:
        self._require_automation()
        if self._behaviour.live_account == "":
            raise ScriptError(INVALID_INDEX)
        return Account(self._behaviour.live_account or ACCOUNT)

    def account(self, identifier: str) -> Account:
        """Scripts see only the live accounts, whatever ids chat.db holds."""
        if identifier not in (self.imessage_account().id, SMS_ACCOUNT):
            raise ScriptError(NO_SUCH_OBJECT)
        return Account(identifier)

    def sms_account(self) -> Account:
        self._require_automation()
        if not self._behaviour.sms_forwarding:
            raise ScriptError(INVALID_INDEX)
        return Account(SMS_ACCOUNT)

    def participant(self, address: str, account: object) -> Destination:
        if not address or not isinstance(account, Account):
            raise ScriptError(NO_SUCH_OBJECT)
        return Destination("sms" if account.id == SMS_ACCOUNT else "address", address, account.id)

    def send(self, content: object, to: object) -> None:
        if not isinstance(content, str | Path) or not isinstance(to, Destination) or self._behaviour.fault == "refused":
            raise ScriptError(WRONG_TYPE)
        if isinstance(content, str):
            self.orders.append(Order(to, content, []))
        elif self.orders and self.orders[-1].to == to:
            self.orders[-1].files.append(str(content))
        else:
            self.orders.append(Order(to, "", [str(content)]))
        if self._behaviour.fault == "error_after":
            raise ScriptError(TIMED_OUT)
