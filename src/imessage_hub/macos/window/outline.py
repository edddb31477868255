"""The window's structure for a bug report. Every word comes from a fixed list, so nothing private gets in."""

from itertools import groupby

from imessage_hub.macos.window.desktop import Desktop, Element, Unanswered
from imessage_hub.macos.window.labels import ENGLISH
from imessage_hub.macos.window.screen import PICKER_BUTTONS, Screen

_ROLES = {
    *("AXWindow", "AXSheet", "AXGroup", "AXSplitGroup", "AXSplitter", "AXScrollArea", "AXScrollBar", "AXToolbar"),
    *("AXButton", "AXPopUpButton", "AXMenuButton", "AXCheckBox", "AXRadioButton", "AXLink", "AXImage", "AXHeading"),
    *("AXStaticText", "AXTextField", "AXTextArea", "AXList", "AXTable", "AXRow", "AXCell", "AXGenericElement"),
    *("AXMenu", "AXMenuItem", "AXPopover", "AXSlider", "AXUnknown", "AXStandardWindow", "AXDialog", "AXSearchField"),
    *("AXCloseButton", "AXMinimizeButton", "AXZoomButton", "AXFullScreenButton", "iOSContentGroup"),
}
_IDENTIFIERS = {
    *("SceneWindow", "ConversationTitle", "ConversationAvatar", "ConversationNameText", "ConversationList"),
    *("CKConversationListCollectionView", "TranscriptCollectionView", "Sticker", "CKBalloonTextView"),
    *("MessageEntryView", "messageBodyField", "TapbackPickerCollectionView", "edit", *PICKER_BUTTONS),
}
_ACTIONS = {"AXPress", "AXCancel", "AXConfirm", "AXShowMenu", "AXRaise", "AXScrollToVisible"}
_MAX_ELEMENTS, _MAX_DEPTH = 1500, 30


def outline(desktop: Desktop) -> str:
    if not desktop.is_trusted():
        return "Accessibility is not granted."
    if desktop.is_locked():
        return "The screen is locked."
    reader = _Reader(Screen(desktop))
    try:
        lines = reader.lines(reader.screen.children(desktop.application(), "AXWindows"), 0)
    except Unanswered:
        return "Messages' window did not answer."
    return "\n".join(lines) or "Messages has no open window."


class _Reader:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.left = _MAX_ELEMENTS

    def lines(self, siblings: list[Element], depth: int) -> list[str]:
        """Neighbours of one shape are given once, with their count."""
        lines = []
        for shape, run in groupby(self._shape(element, depth) for element in siblings):
            count = len(list(run))
            lines += [f"{count} x " * (count > 1) + shape[0], *(f"  {line}" for line in shape[1:])]
        return lines

    def _shape(self, element: Element, depth: int) -> list[str]:
        screen = self.screen
        self.left -= 1
        if self.left < 0 or depth > _MAX_DEPTH or screen.desktop.now() > screen.deadline:
            return ["(not read)"]
        known = (("", "AXRole", _ROLES), ("/", "AXSubrole", _ROLES), (" #", "AXIdentifier", _IDENTIFIERS))
        line = "".join(
            mark + (value if value in allowed else "?")
            for mark, attribute, allowed in known
            if (value := screen.text(element, attribute))
        )
        offered = screen.desktop.actions(element)
        actions = sorted(_ACTIONS.intersection(offered))
        if len(actions) < len(offered):
            actions += [key for key in ENGLISH if screen.offered(offered, key)]
        if (others := len(offered) - len(actions)) > 0:
            actions.append(f"{others} unknown")
        line = (line or "?") + (f" [{', '.join(actions)}]" if actions else "")
        return [line, *self.lines(screen.children(element), depth + 1)]
