"""Which chats one name in a webhook rule follows. The name is looked up once, because anyone can rename a group."""

from msgspec import Struct

from imessage_hub.apple.directory import Directory


class Followed(Struct, frozen=True):
    pins: tuple[str, ...]
    apart: tuple[str, ...] = ()
    """The GUIDs of differently named groups with the same members. They stay out even if they take this name."""

    def updated(self, directory: Directory) -> "Followed":
        """Adds the new chat rows that Messages has given a group, and the addresses that a person has gained."""
        tables, pins, apart = directory.tables, list(self.pins), list(self.apart)
        pinned = directory.pinned_rows(pins)
        excluded = directory.pinned_rows(apart) - pinned
        for pin in self.pins:
            row = directory.row_with_guid(pin)
            if row is None:
                for own in tables.find("peer", tables.key(pin)):
                    pins += (tables.peer_of(tables.chats[other]) for other in directory.conversation(own))
            elif tables.is_group(tables.chats[row]):
                same = set(directory.conversation(row))
                pins += (tables.chats[other].guid for other in sorted(same - pinned - excluded))
                rivals = set(tables.find("group members", frozenset(tables.others_in(tables.chats[row])))) - same
                # A group's new row may get its name a moment late, so a row without one is not ruled out.
                apart += (tables.chats[other].guid for other in sorted(rivals - pinned) if tables.chats[other].name)
        return Followed(tuple(dict.fromkeys(pins)), tuple(dict.fromkeys(apart)))
