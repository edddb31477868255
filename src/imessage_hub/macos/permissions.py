"""macOS permissions: asking without a prompt, and telling the owner how to grant them."""

import sys
import time
from pathlib import Path
from typing import Literal

from imessage_hub.apple.store import responsible_program
from imessage_hub.macos.system import Mac, is_running, run

Permission = Literal["disk", "automation", "accessibility"]
Granted = Literal["granted", "not_granted", "unknown"]

PANES: dict[Permission, tuple[str, str]] = {
    "disk": ("Full Disk Access", "Privacy_AllFiles"),
    "automation": ("Automation", "Privacy_Automation"),
    "accessibility": ("Accessibility", "Privacy_Accessibility"),
}
_START_LOOKS = 40


def cure(permission: Permission) -> str:
    pane = PANES[permission][0]
    detail = " to control Messages" if permission == "automation" else ""
    return (
        f"macOS has not granted {pane}. In System Settings > Privacy & Security > {pane}, "
        f"allow {responsible_program()}{detail}, then restart it."
    )


def check(mac: Mac, permission: Literal["automation", "accessibility"], *, prompt: bool = False) -> Granted:
    """With `prompt`, macOS asks the owner if it has not yet, and lists the program in Settings."""
    if mac.window is None:
        return "not_granted"
    asks_messages = prompt and permission == "automation"
    if asks_messages:
        start_messages(mac)
    # Messages has a process before it answers events, and until then macOS shows no prompt.
    for _ in range(_START_LOOKS if asks_messages else 1):
        try:
            finished = run(mac.window, permission, *(["prompt"] if prompt else []), timeout=120 if prompt else 10)
        except OSError:
            return "unknown"
        answer = finished.output.strip()
        if answer != b"unknown" or not asks_messages:
            break
        time.sleep(0.25 * mac.patience)
    return "granted" if answer == b"granted" else "not_granted" if answer == b"not_granted" else "unknown"


def open_settings(mac: Mac, permission: Permission) -> None:
    if mac.opener:
        run(mac.opener, f"x-apple.systempreferences:com.apple.preference.security?{PANES[permission][1]}", timeout=10)


def start_messages(mac: Mac) -> None:
    """While Messages is closed, macOS neither reports the Automation grant nor asks for it."""
    if mac.opener is None or is_running(mac, "Messages"):
        return
    run(mac.opener, "-g", "-b", "com.apple.MobileSMS", timeout=30)
    for _ in range(_START_LOOKS):
        if is_running(mac, "Messages"):
            return
        time.sleep(0.25 * mac.patience)


def reveal_python(mac: Mac) -> Path:
    """Shows the real binary in Finder, because it usually lies in a folder that Settings' file dialog hides."""
    python = Path(sys.executable).resolve()
    if mac.opener:
        run(mac.opener, "-R", str(python), timeout=10)
    return python
