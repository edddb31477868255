"""`imessage doctor`: what works, what does not, and a live trial of every write."""

import platform
from pathlib import Path
from typing import Annotated

import msgspec
from cyclopts import Parameter

from imessage_hub import __version__
from imessage_hub.cli.context import Json, confirm, invoke, invoker
from imessage_hub.cli.screen import print_json, print_note, print_table
from imessage_hub.core import presence
from imessage_hub.core.errors import BadArgument
from imessage_hub.core.files import replace_file
from imessage_hub.core.text import visible
from imessage_hub.operations import health, trial
from imessage_hub.operations import report as reporting

_REPORT = "imessage-report.json"


def print_checks(checks: list[health.Check]) -> None:
    for check in checks:
        print(f"{'ok' if check.ok else 'off' if check.optional else 'FAIL':4}  {check.title}: {check.detail}")


def doctor(
    *,
    live: Annotated[str | None, Parameter(help="Your own address. Tries every write on it, for real.")] = None,
    report: Annotated[bool, Parameter(help=f"Also write {_REPORT}, which is safe to post.")] = False,
    yes: Annotated[bool, Parameter(help="Do not ask before --live.")] = False,
    json: Json = False,
) -> int:
    """Check each capability and say how to fix it. Prints nothing private."""
    settings = invoker().settings
    serving = presence.find(settings.presence_dir) is not None
    macos = platform.mac_ver()[0]
    system = "the simulator" if settings.demo else f"macOS {macos}" if macos else platform.system()
    about = f"imessage-hub {__version__}, Python {platform.python_version()}, {system}, {platform.machine()}"
    question = f"This sends 3 test messages to {visible(live or '')}, then reacts, edits and unsends. Go on?"
    if live and not yes and not confirm(question, "--yes"):
        raise BadArgument("Nothing was sent.")
    checks = invoke(trial.trial, address=live) if live else invoke(health.doctor)
    healthy = all(check.ok or check.optional for check in checks)
    if json:
        print_json({"ok": healthy, "about": about, "server_running": serving, "checks": checks})
    elif live:
        print(f"{about}\n")
        rows = [(c.title, "ok" if c.ok else "not tried" if c.optional else "FAILED", c.detail) for c in checks]
        print_table(("WRITE", "RESULT", "DETAIL"), rows, "")
    else:
        print(f"{about}\nChecked {'by the running server' if serving else 'by this command; no server is running'}.\n")
        print_checks(checks)
    if report:
        _write_report(checks if live else None, serving=serving)
    return 0 if healthy else 1


def _write_report(tried: list[health.Check] | None, *, serving: bool) -> None:
    found = invoke(reporting.report)
    found.by_server = serving
    found.live = None if tried is None else {check.name: reporting.outcome_of(check) for check in tried}
    path = Path(_REPORT).absolute()
    replace_file(path, msgspec.json.format(msgspec.json.encode(found)) + b"\n")
    print_note(f"Wrote {path}. It holds no message, name, address or path, so you can post it.")
