"""One operation on the window, and the parent's side of the process that performs it."""

import re
from typing import Literal

import msgspec
from msgspec import Struct

from imessage_hub.core.text import fold
from imessage_hub.macos.outcome import NO_MESSAGES, Outcome
from imessage_hub.macos.permissions import cure
from imessage_hub.macos.system import Mac, run

COMMITTING = "committing"
"""The child prints this line before the one step that cannot be taken back."""
CHILD_SECONDS = 30
_KILL_SECONDS = CHILD_SECONDS + 15
# The word "and", folded, in the languages of macOS. Those in `_JOINED_AND` have no space after them.
_AND = re.compile("and|und|et|y|e|i|en|og|och|ja|a|es|si|in|ve|va|dan|и|і|και|및")
_JOINED_AND = r"[和及と]|และ|\sऔर|\s[وו]-?"


class Party(Struct):
    """Someone as the window may name them."""

    address: str
    names: list[str]
    """Whole names, given names and nicknames."""


class Title(Struct):
    """What the window is called while it shows a chat. The tree holds no GUIDs, so this is the check."""

    name: str
    parties: list[Party]

    def fits(self, shown: str) -> bool:
        plain = fold(shown)
        if self.name:
            return plain == fold(self.name)
        return self._lists_everyone(plain) or self._lists_everyone(re.sub(_JOINED_AND, ",", plain))

    def _lists_everyone(self, rest: str) -> bool:
        """Each party once, and no other word than "and"."""
        for party in sorted(self.parties, key=lambda party: -max(map(len, party.names or [party.address]))):
            for pattern in self._spellings(party):
                rest, found = re.subn(rf"(?<![\w@.]){pattern}(?![\w@])", ",", rest, count=1)
                if found:
                    break
            else:
                return False
        words = re.findall(r"\w+", rest)
        return bool(self.parties) and len(words) < min(2, len(self.parties)) and all(map(_AND.fullmatch, words))

    def _spellings(self, party: Party) -> list[str]:
        names = sorted({*map(fold, party.names), party.address.lower()} - {""}, key=len, reverse=True)
        patterns = [*map(re.escape, names)]
        if party.address.startswith("+"):
            import phonenumbers

            try:
                national = phonenumbers.national_significant_number(phonenumbers.parse(party.address))
            except phonenumbers.NumberParseException:
                return patterns
            spaced = r"[\s().\-\u2010-\u2015]*".join
            patterns += [spaced(party.address[1:]), "0?" + spaced(["", *national])]
        return patterns


class Bubble(Struct):
    guid: str
    part: int | None
    """Set for attachments and links, which a bare GUID does not select."""
    text: str | None
    is_reply: bool
    is_unique: bool
    """No other message in the chat reads the same."""
    is_last_received: bool
    """It came in, has one part, and nothing follows it."""
    detour: str | None = None
    """The GUID of a message that reads differently, to move a selection that is left from earlier."""


class Job(Struct):
    action: Literal["reply", "react", "edit", "unsend", "group", "open", "mark_read", "type", "stop_typing"]
    title: Title
    rivals: list[Title] = []
    """The titles of other chats that the window could show in the same words."""
    chat_query: str = ""
    bubble: Bubble | None = None
    text: str = ""
    files: list[str] = []
    tapback: str = ""
    add: bool = True
    preview: str = ""
    """The chat's last text, by which its row in the sidebar is known."""

    def is_only_fit(self, shown: str) -> bool:
        return self.title.fits(shown) and not any(rival.fits(shown) for rival in self.rivals)


def skeleton(mac: Mac) -> str:
    """The window's tree without a title, value, description or unknown identifier. It changes nothing."""
    if mac.window is None:
        return "This system has no Messages app."
    try:
        finished = run(mac.window, "skeleton", timeout=_KILL_SECONDS * mac.patience)
    except OSError:
        return "The Accessibility helper could not start."
    return finished.output.decode(errors="replace").strip() if finished.code == 0 else "The window could not be read."


def perform(mac: Mac, job: Job, lock: int) -> Outcome:
    """A process for each operation: it can be killed, and NSWorkspace goes stale without a run loop."""
    if mac.window is None:
        return NO_MESSAGES
    try:
        finished = run(
            mac.window, "job", stdin=msgspec.json.encode(job), timeout=_KILL_SECONDS * mac.patience, inherit=[lock]
        )
    except OSError as error:
        return Outcome("not_started", f"The Accessibility helper could not start ({error.strerror}).")
    lines = finished.output.decode(errors="replace").splitlines()
    try:
        outcome = msgspec.json.decode(lines[-1], type=Outcome)
    except (IndexError, msgspec.DecodeError):
        return Outcome("unknown" if COMMITTING in lines else "not_started", "Messages' window stopped answering.")
    return Outcome("not_started", cure("accessibility"), "permission") if outcome.cause == "permission" else outcome
