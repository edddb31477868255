"""macOS permissions: asking without a prompt, and telling the owner how to grant them."""

from typing import Literal

from imessage_hub.apple.store import responsible_program
from imessage_hub.macos.system import Mac, run

Permission = Literal["disk", "automation", "accessibility"]
Granted = Literal["granted", "not_granted", "unknown"]

PANES: dict[Permission, tuple[str, str]] = {
    "disk": ("Full Disk Access", "Privacy_AllFiles"),
    "automation": ("Automation", "Privacy_Automation"),
    "accessibility": ("Accessibility", "Privacy_Accessibility"),
}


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
    try:
        answer = run(
            mac.window, permission, *(["prompt"] if prompt else []), timeout=120 if prompt else 10
        ).output.strip()
    except OSError:
        return "unknown"
    return "granted" if answer == b"granted" else "not_granted" if answer == b"not_granted" else "unknown"


def open_settings(mac: Mac, permission: Permission) -> None:
    if mac.opener:
        run(mac.opener, f"x-apple.systempreferences:com.apple.preference.security?{PANES[permission][1]}", timeout=10)
