"""Each capability, working or not, with its cure. It names no message and no person."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from imessage_hub.access.clients import UNGUESSABLE
from imessage_hub.core.errors import DatabaseUnavailable, HubError, Unavailable
from imessage_hub.core.files import replace_file
from imessage_hub.core.filetypes import FileType
from imessage_hub.core.grant import OWNER
from imessage_hub.core.text import counted
from imessage_hub.history import calls
from imessage_hub.macos import imsg, permissions
from imessage_hub.operations.operation import Run, operation
from imessage_hub.outbox.outbox import Abilities

if TYPE_CHECKING:
    from imessage_hub.hub import Hub


class Check(Struct):
    name: str
    title: str
    ok: bool
    detail: str
    """What works; or the cause and the cure."""
    optional: bool = False


def _interpreter() -> str:
    """macOS ties Full Disk Access to the real binary, and voids it when that is replaced."""
    real = Path(sys.executable).resolve()
    return f"{real}\n{real.stat().st_size} {real.stat().st_mtime_ns}"


def disk_access(hub: "Hub", *, remember: bool = False) -> str:
    """Raises if chat.db is unreadable. `remember` records this Python, to recognise an upgrade as the cause later."""
    record = hub.settings.state_dir / "interpreter"
    try:
        with hub.archive.reading(OWNER) as view:
            found = counted(len(view.chat_ids()), "conversation")
    except DatabaseUnavailable as error:
        earlier = record.read_text() if record.is_file() else _interpreter()
        if earlier != _interpreter() and "Full Disk Access" in error.message:
            was, now = (text.partition("\n")[0] for text in (earlier, _interpreter()))
            raise DatabaseUnavailable(
                f"Python was upgraded ({was} is now {now}), which voids its permission. {error.message}"
            ) from None
        raise
    if remember:
        with suppress(OSError):
            replace_file(record, _interpreter().encode())
    return found


class Readiness(Struct):
    database: str | None
    """Its identity, which changes when it is replaced."""
    database_error: str | None
    abilities: Abilities


@operation(needs="nothing", lane="files", tool=False, command=False)
def readiness(run: Run) -> Readiness:
    """Whether the database can be read, and what can be sent. Never prompts."""
    try:
        identity, problem = run.view.reader.identity, None
    except DatabaseUnavailable as error:
        identity, problem = None, error.message
    run.end_snapshot()
    return Readiness(identity, problem, run.hub.outbox.abilities())


@operation(needs="owner", lane="files")
def prompt(run: Run, permission: Literal["automation", "accessibility"]) -> permissions.Granted:
    """Have macOS ask for a permission."""
    return permissions.check(run.hub.mac, permission, prompt=True)


@operation(needs="owner", lane="files")
def doctor(run: Run) -> list[Check]:
    """Check each capability, with the permissions of the process that does the work."""
    run.audit.clear()
    return examine(run.hub)


def examine(hub: "Hub", only: str | None = None) -> list[Check]:
    """Every check, or `only` the one with this name."""
    checks = []
    for name, title, optional, check in _checks(hub):
        if (hub.settings.archive and name in _FOR_WRITES) or only not in (None, name):
            continue
        try:
            ok, detail = True, check()
        except HubError as error:
            ok, detail = False, error.message
        checks.append(Check(name, title, ok, detail.replace(f"{os.path.expanduser('~')}/", "~/"), optional))  # noqa: PTH111
    return checks


_FOR_WRITES = ("automation", "accessibility", "account", "allowlist", "imsg")


def _checks(hub: "Hub") -> Iterator[tuple[str, str, bool, Callable[[], str]]]:
    policy = hub.outbox.policy

    def contacts() -> str:
        found = hub.archive.address_book.current()
        if found.problem or not len(found):
            cure = "Copy the AddressBook folder beside chat.db." if hub.settings.archive else "Check Contacts.app."
            raise Unavailable(found.problem or f"No contacts were found, so people show as addresses. {cure}")
        return counted(len(found), "contact")

    def call_history() -> str:
        with hub.archive.reading(OWNER) as view:
            calls.list_calls(view, 1)
        return "Readable"

    def automation() -> str:
        policy.require_messages()
        answer = permissions.check(hub.mac, "automation")
        if answer != "granted":
            unasked = "Messages is not open, or macOS has not asked yet. Run `imessage setup`."
            raise Unavailable(unasked if answer == "unknown" else permissions.cure("automation"))
        return "Granted"

    def accessibility() -> str:
        policy.require_accessibility(Unavailable)
        return "Granted"

    def account() -> str:
        if hub.settings.sender_account:
            return "Set by RELAY_SENDER_ACCOUNT_ID"
        return "That of the chat, or else the one that Messages is signed in with"

    def allowlist() -> str:
        allowed = hub.allowlist.entries()
        if not allowed:
            raise Unavailable("It is empty, so nothing is sent without approval. Run `imessage allow ADDRESS`.")
        return "Anyone" if "*" in allowed else counted(len(allowed), "recipient")

    def state() -> str:
        hub.state.execute("DELETE FROM writes WHERE 0")
        return "Writable"

    def secrets() -> str:
        settings = hub.settings
        client_secrets = settings.oauth_client_secret, settings.ubuntu_client_secret
        chosen = *settings.owner_tokens, *settings.legacy_tokens, *client_secrets
        if any(secret and len(secret) < UNGUESSABLE for secret in chosen):
            raise Unavailable(
                f"A token or client secret could be guessed. Make it {UNGUESSABLE} or more random characters."
            )
        return "Long enough"

    def converters() -> str:
        if not hub.mac.sips and not all(map(importlib.util.find_spec, ("pillow_heif", "av"))):
            raise Unavailable("Away from a Mac, HEIC and voice notes need the extra: `uv tool install '.[media]'`.")
        return "Available"

    def models() -> str:
        if problem := hub.models.problem():
            raise Unavailable(problem)
        return "Installed"

    def engine(file_type: FileType) -> str:
        if cure := hub.engines.missing().get(file_type):
            raise Unavailable(cure)
        return "Available"

    def file_index() -> str:
        if not hub.settings.index_files:
            switch = "IMESSAGE_INDEX_FILES=true" if hub.settings.archive else "`imessage setup --index-files`"
            raise Unavailable(f"Search does not look inside attachments. {switch} turns that on.")
        return hub.file_index.progress()

    def bridge() -> str:
        if not imsg.bridge_is_up(hub.mac):
            raise Unavailable("Not up, and not needed: edits use Accessibility.")
        return "Up, and used for edits"

    yield "messages", "Reading messages", False, lambda: disk_access(hub)
    yield "contacts", "Contacts", True, contacts
    yield "calls", "Call history", True, call_history
    yield "automation", "Sending texts and files", False, automation
    yield "accessibility", "Replies, tapbacks, edits, groups", True, accessibility
    yield "account", "Sending account", False, account
    yield "allowlist", "Allowlist", True, allowlist
    yield "state", "State database", False, state
    yield "secrets", "Tokens", True, secrets
    yield "converters", "Photo and voice conversion", True, converters
    yield "models", "Models for find", True, models
    yield "pictures", "Words in pictures", True, lambda: engine("picture")
    yield "speech", "Transcription", True, lambda: engine("audio")
    yield "files", "Search inside attachments", True, file_index
    yield "imsg", "imsg bridge", True, bridge
