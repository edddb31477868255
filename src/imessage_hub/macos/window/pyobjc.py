"""The only code that touches PyObjC, and so the only part of the driver that needs a Mac."""

import ctypes
import platform
import sys
import time
from pathlib import Path
from typing import Any

import AppKit
import ApplicationServices
import Foundation
import Quartz

from imessage_hub.macos.window.desktop import ClipboardItems, Element, U, Unanswered, V
from imessage_hub.macos.window.driver import main
from imessage_hub.macos.window.screen import Doubt

_BUNDLE = "com.apple.MobileSMS"
_CANNOT_COMPLETE = -25204
_LETTER_KEYS = 51
_ANY_EVENT = int.from_bytes(b"****")


class MacDesktop:
    system_library = Path("/System/iOSSupport/System/Library")

    def __init__(self) -> None:
        self.version = int(platform.mac_ver()[0].partition(".")[0])
        self._pid = 0
        # Set on the system-wide element, a timeout holds for every element in this process.
        ApplicationServices.AXUIElementSetMessagingTimeout(ApplicationServices.AXUIElementCreateSystemWide(), 2.0)

    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        # Turning the run loop keeps the list of running applications fresh. An empty loop returns at once.
        end = time.monotonic() + seconds
        Foundation.NSRunLoop.currentRunLoop().runUntilDate_(Foundation.NSDate.dateWithTimeIntervalSinceNow_(seconds))
        time.sleep(max(0, end - time.monotonic()))

    def is_trusted(self, *, prompt: bool = False) -> bool:
        if prompt:
            options = {ApplicationServices.kAXTrustedCheckOptionPrompt: True}
            return bool(ApplicationServices.AXIsProcessTrustedWithOptions(options))
        return bool(ApplicationServices.AXIsProcessTrusted())

    def automation_status(self, *, prompt: bool = False) -> int:
        """PyObjC does not wrap these calls."""
        services = ctypes.CDLL("/System/Library/Frameworks/CoreServices.framework/CoreServices")
        target, code = ctypes.create_string_buffer(16), ctypes.c_uint32
        services.AECreateDesc(code(int.from_bytes(b"bund")), _BUNDLE.encode(), ctypes.c_long(len(_BUNDLE)), target)
        status = services.AEDeterminePermissionToAutomateTarget(target, code(_ANY_EVENT), code(_ANY_EVENT), prompt)
        services.AEDisposeDesc(target)
        return int(status)

    def is_locked(self) -> bool:
        session = Quartz.CGSessionCopyCurrentDictionary()
        return (
            not session
            or bool(session.get("CGSSessionScreenIsLocked"))
            or not session.get("kCGSSessionOnConsoleKey", True)
        )

    def idle_seconds(self) -> float:
        hardware = Quartz.kCGEventSourceStateHIDSystemState
        return float(Quartz.CGEventSourceSecondsSinceLastEventType(hardware, Quartz.kCGAnyInputEventType))

    def unhide(self) -> None:
        for running in AppKit.NSRunningApplication.runningApplicationsWithBundleIdentifier_(_BUNDLE):
            if running.isHidden():
                running.unhide()

    def open_url(self, url: str) -> None:
        configuration = AppKit.NSWorkspaceOpenConfiguration.configuration()
        configuration.setActivates_(False)
        workspace = AppKit.NSWorkspace.sharedWorkspace()
        workspace.openURL_configuration_completionHandler_(Foundation.NSURL.URLWithString_(url), configuration, None)

    def application(self) -> Element | None:
        running = AppKit.NSRunningApplication.runningApplicationsWithBundleIdentifier_(_BUNDLE)
        if not running:
            return None
        self._pid = running[0].processIdentifier()
        element: Element = ApplicationServices.AXUIElementCreateApplication(self._pid)
        return element

    def get(self, element: Element, attribute: str) -> object:
        error, value = ApplicationServices.AXUIElementCopyAttributeValue(element, attribute, None)
        _check(error)
        if isinstance(value, Foundation.NSAttributedString):
            return str(value.string())
        return list(value) if isinstance(value, Foundation.NSArray) else value

    def set(self, element: Element, attribute: str, value: object) -> None:
        _check(ApplicationServices.AXUIElementSetAttributeValue(element, attribute, value))

    def actions(self, element: Element) -> list[str]:
        error, names = ApplicationServices.AXUIElementCopyActionNames(element, None)
        _check(error)
        return [str(name) for name in names or ()]

    def perform(self, element: Element, action: str) -> None:
        _check(ApplicationServices.AXUIElementPerformAction(element, action))

    def press(self, key: int, *, command: bool = False, shift: bool = False) -> None:
        flags = command * Quartz.kCGEventFlagMaskCommand | shift * Quartz.kCGEventFlagMaskShift
        source = Quartz.CGEventSourceCreate(Quartz.kCGEventSourceStateHIDSystemState)
        key = _key_in_layout(key)
        release = [(False, 0)] if flags and self.version >= 15 else []  # or the modifiers stick
        for is_down, held in [(True, flags), (False, flags), *release]:
            event = Quartz.CGEventCreateKeyboardEvent(source, key, is_down)
            Quartz.CGEventSetFlags(event, held)
            Quartz.CGEventPostToPid(self._pid, event)

    def clipboard(self) -> ClipboardItems:
        items = AppKit.NSPasteboard.generalPasteboard().pasteboardItems() or ()
        stored = ({kind: item.dataForType_(kind) for kind in item.types()} for item in items)
        return [{str(kind): bytes(data) for kind, data in item.items() if data is not None} for item in stored]

    def clipboard_changes(self) -> int:
        return int(AppKit.NSPasteboard.generalPasteboard().changeCount())

    def copy_file(self, path: str) -> None:
        _write_clipboard([Foundation.NSURL.fileURLWithPath_(path)])

    def restore_clipboard(self, items: ClipboardItems) -> None:
        objects = [AppKit.NSPasteboardItem.alloc().init() for _ in items]
        for target, item in zip(objects, items, strict=True):
            for kind, data in item.items():
                target.setData_forType_(data, kind)
        _write_clipboard(objects)


def _key_in_layout(key: int) -> int:
    """Key codes are places on a QWERTY keyboard, where Dvorak has other letters."""

    def letter(code: int) -> str:
        event = AppKit.NSEvent.eventWithCGEvent_(Quartz.CGEventCreateKeyboardEvent(None, code, True))
        return str(event.charactersByApplyingModifiers_(AppKit.NSEventModifierFlagCommand) or "").lower()

    wanted = {V: "v", U: "u"}.get(key)
    found = next((code for code in (key, *range(_LETTER_KEYS)) if letter(code) == wanted), None) if wanted else key
    if found is None:
        raise Doubt(f"This keyboard layout has no key for Command-{wanted}. Switch to another one.")
    return found


def _check(error: int) -> None:
    if error == _CANNOT_COMPLETE:
        raise Unanswered


def _write_clipboard(objects: list[Any]) -> None:
    pasteboard = AppKit.NSPasteboard.generalPasteboard()
    pasteboard.prepareForNewContentsWithOptions_(AppKit.NSPasteboardContentsCurrentHostOnly)  # not to other devices
    if objects:
        pasteboard.writeObjects_(objects)


if __name__ == "__main__":
    main(MacDesktop(), sys.argv[1:])
