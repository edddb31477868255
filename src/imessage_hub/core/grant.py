"""What one caller may see and do. Every core operation takes one."""

from typing import Literal

from msgspec import Struct

from imessage_hub.core.errors import Forbidden

SendMode = Literal["never", "ask", "allow"]
Format = Literal["compact", "json"]


class Grant(Struct, frozen=True):
    client: str
    """Names the caller in the audit log."""
    chats: tuple[str, ...] | None = None
    """Chat GUIDs and canonical addresses (`history.naming.pin`); None is every chat."""
    send: SendMode = "never"
    files: bool = False
    """May attach visible files from the send directories."""
    codes: bool = False
    """Sees one-time codes."""
    read: bool = True
    owner: bool = False
    any_file: bool = False
    """May attach any file that the owner can read, wherever it lies."""
    marks_any_chat: bool = False
    """Marking as read is free of the allowlist and the rate cap, as it is for the owner in Messages."""
    format: Format = "json"
    """What an MCP tool answers in when the call does not say."""
    record: str | None = None
    """The stored client that it came from, which the owner can revoke."""
    first_record: str | None = None
    """The record that the same OAuth client had before it was authorized again."""
    assistant: str = ""
    """On stdio, where there is no token to tell two callers apart: what it calls itself."""

    @property
    def principal(self) -> str:
        """Owns requests, uploads and idempotency keys. The owner is one caller, whichever door they use.
        A name can be taken again after a revocation, so a stored client goes by its record."""
        if self.assistant:
            return f"{self.client}/{self.assistant}"
        return "owner" if self.owner else self.first_record or self.record or self.client

    def describe(self, covers: list[str] | None) -> str:
        """`covers` are its chats by name."""
        chats = "all chats" if covers is None else ", ".join(covers)
        writes = {"never": "read-only", "ask": "asks before it writes", "allow": "writes to the allowlist"}[self.send]
        extras = ["attaches local files"] * self.files + ["sees one-time codes"] * self.codes
        extras += ["reads compact"] * (self.format == "compact")
        return "; ".join((chats, writes, *extras))

    def require_read(self) -> None:
        if not self.read:
            raise Forbidden("This token cannot read. Ask for the scope imessage:read or imessage:all.")

    def require_write(self) -> None:
        if self.send == "never":
            raise Forbidden("This client is read-only. The owner can grant it --send ask or --send allow.")


OWNER = Grant("master-token", send="allow", files=True, codes=True, owner=True)
CLI = Grant("cli", send="allow", files=True, codes=True, owner=True, any_file=True, marks_any_chat=True)
PYTHON = Grant("python", send="allow", files=True, codes=True, owner=True, any_file=True)
