"""The ways in which Messages' window is reported to differ. Tests write them to `window-variants.json`."""

from typing import Literal

from msgspec import Struct

from imessage_hub.simulator.behaviour import Saved


class Variants(Saved, Struct, forbid_unknown_fields=True):
    FILE = "window-variants.json"

    names: Literal["short", "full"] = "short"
    """A short name is the card's nickname, or else its given name."""
    to_field: Literal["tokens", "labelled_tokens", "list"] = "tokens"
    """A labelled token also gives its address. A list is one button for all recipients."""
    to_in_every_chat: bool = False
    resolves_to: dict[str, str] = {}
    """Addresses that a new message replaces with others."""
    picker: Literal["known", "unknown"] = "known"
    picker_action: bool = True
    """Without it, only the menu bar opens the picker, on the last incoming message."""
    edit_buttons_stay: bool = False
    edit_opens: Literal["target", "last", "nothing"] = "target"
    mentions: Literal["at_once", "on_focus"] = "at_once"
    """When `@name` in the composer loses its `@`."""
    rows_report_selection: bool = True
    row_marks_read: bool = True
    shortcut_marks_read: bool = False
    """Its menu is disabled while Messages is in the background."""
    self_tapback: Literal["incoming", "on_the_copy", "both"] = "incoming"
    # In seconds since the operation began.
    reduced_until: float = 0
    owner_is_busy: tuple[float, float] | None = None
