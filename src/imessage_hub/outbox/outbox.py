"""The outbox's parts, put together once."""

from contextlib import suppress

from msgspec import Struct

from imessage_hub.access.allowlist import Allowlist
from imessage_hub.access.clients import Clients
from imessage_hub.apple import queries
from imessage_hub.core.errors import DatabaseUnavailable, SenderUnavailable
from imessage_hub.core.grant import OWNER
from imessage_hub.core.request import Request
from imessage_hub.core.state import State
from imessage_hub.history.archive import Archive
from imessage_hub.macos import imsg, permissions
from imessage_hub.macos.system import Mac
from imessage_hub.outbox.approvals import Approvals
from imessage_hub.outbox.dispatch import Dispatcher
from imessage_hub.outbox.ledger import Ledger
from imessage_hub.outbox.pipeline import Pipeline
from imessage_hub.outbox.plan import Planner
from imessage_hub.outbox.policy import Policy
from imessage_hub.outbox.receipt import Receipt, receipt
from imessage_hub.outbox.scheduler import Scheduler
from imessage_hub.outbox.typing import Typing
from imessage_hub.outbox.uploads import Uploads
from imessage_hub.outbox.vault import Vault


class Abilities(Struct):
    has_messages: bool
    account: str | None
    login: str | None
    accessibility: permissions.Granted
    can_edit: bool
    """Whether this release of macOS can edit and unsend."""
    has_bridge: bool = False
    reason: str | None = None


class Outbox:
    def __init__(self, archive: Archive, state: State, allowlist: Allowlist, clients: Clients, mac: Mac) -> None:
        self._archive = archive
        self.policy = policy = Policy(archive.settings, state, allowlist, clients, mac)
        self.uploads = Uploads(archive.settings, state, mac)
        self.ledger = ledger = Ledger(state, archive, policy)
        planner = Planner(archive, policy, self.uploads)
        self.approvals = Approvals(ledger, policy)
        self.typing = Typing(archive, ledger, policy, planner)
        vault = Vault(state)
        dispatcher = Dispatcher(archive, ledger, policy, planner, self.typing, vault)
        self.scheduler = Scheduler(archive, ledger, policy, planner, dispatcher, vault)
        self.pipeline = Pipeline(ledger, policy, planner, self.approvals, self.scheduler, dispatcher)

    def receipt(self, request: Request) -> Receipt:
        return receipt(request, self.approvals.url(request), self.approvals.corrections.get(request.id))

    def close(self) -> None:
        self.scheduler.stop()
        self.typing.close()

    def tidy(self) -> None:
        self.approvals.waiting()
        self.ledger.tidy()
        self.uploads.expire()

    def abilities(self) -> Abilities:
        """What this Mac can write. Finding out never makes macOS show a permission prompt."""
        policy = self.policy
        mac = policy.mac
        found = Abilities(
            mac.osascript is not None, policy.settings.sender_account, None, policy.accessibility(), mac.version >= 13
        )
        found.has_bridge = found.accessibility != "granted" and imsg.bridge_is_up(mac)
        try:
            with suppress(DatabaseUnavailable), self._archive.reading(OWNER) as view:
                stored = view.directory.remember("accounts", view.directory.imessage_accounts)
                found.account = found.account or (stored[0] if len(stored) == 1 else None)
                found.login = queries.account_login(view.reader, found.account or "")
            policy.require_messages()
            if found.accessibility != "granted":
                found.reason = permissions.cure("accessibility")
        except SenderUnavailable as error:
            found.reason = error.message
        return found
