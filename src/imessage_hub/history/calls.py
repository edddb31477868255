"""Phone and FaceTime calls, as far as a caller's chats reach."""

from collections.abc import Collection, Iterable

from imessage_hub.apple.calls import read_calls
from imessage_hub.core import clock
from imessage_hub.core.model import Call, Chat
from imessage_hub.history.archive import View
from imessage_hub.history.people import addresses_with


def members_of(view: View, chats: Iterable[Chat]) -> set[str]:
    """A person's calls may use another of their addresses than the chat does."""
    return {key for chat in chats for member in chat.members for key in addresses_with(view, member.key)}


def list_calls(
    view: View,
    limit: int | None,
    *,
    addresses: Collection[str] | None = None,
    after: int = -1,
    before: int = clock.FOREVER,
    kind: str | None = None,
) -> list[Call]:
    """Newest first. Raises `CallsUnavailable`, which callers report without failing."""
    # Sharing a granted group with someone does not open their private calls.
    direct = (member.key for chat in view.chats(view.scope or ()) if not chat.is_group for member in chat.members)
    granted = None if view.grant.chats is None else {*direct, *map(view.directory.tables.key, view.grant.chats)}

    def wanted(call: Call) -> bool:
        keys = {handle.key for handle in call.handles}
        return (
            (granted is None or (bool(keys) and keys <= granted))
            and (addresses is None or not keys.isdisjoint(addresses))
            and str(call.kind).startswith(kind or "")
        )

    return read_calls(view.archive.source, view.contacts, after, before, wanted, limit)
