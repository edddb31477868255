"""What this Mac can tell the developers, in one document that is safe to post.

It is built from counts, codes and this program's own sentences. Nothing private is put in and then scrubbed.
"""

import ast
import platform
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from imessage_hub import __version__
from imessage_hub.apple.survey import Survey, survey
from imessage_hub.core.errors import DatabaseUnavailable
from imessage_hub.macos.window.job import skeleton
from imessage_hub.operations import health
from imessage_hub.operations.operation import Run, operation

_LIBRARIES = ("mcp", "msgspec", "stringzilla", "pyobjc-core")
_SENTENCE_END = re.compile(r"(?<=[.?])\s+")
_LEFT_OUT = "[…]"


class Report(Struct):
    versions: dict[str, str]
    checks: dict[str, str]
    """The permissions are among them. Their details are left out, because those name paths."""
    database: Survey | None
    window: list[str]
    by_server: bool = False
    live: dict[str, str] | None = None


@operation(needs="owner", lane="files", runs_apart=True)
def report(run: Run) -> Report:
    """Versions, permissions, and what could not be read, with nothing private."""
    checks = {
        check.name: "ok" if check.ok else "off" if check.optional else "failed" for check in health.doctor.function(run)
    }
    versions, database = _versions(is_demo=run.hub.settings.demo), None
    versions["sqlite"] = run.hub.state.query("SELECT sqlite_version()")[0][0]
    with suppress(DatabaseUnavailable):
        database = survey(run.hub.archive.db, run.progress)
    return Report(versions, checks, database, skeleton(run.hub.mac).splitlines())


def _versions(*, is_demo: bool) -> dict[str, str]:
    from importlib import metadata

    versions = {
        "imessage-hub": __version__,
        "python": platform.python_version(),
        "system": "simulator" if is_demo else platform.system(),
        "macos": platform.mac_ver()[0],
        "machine": platform.machine(),
    }
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


def outcome_of(check: health.Check) -> str:
    """A step of the live trial. A failure may quote the window, so only sentences from our source are kept."""
    if check.ok or check.optional:  # the trial words these itself
        return f"{'ok' if check.ok else 'not tried'}: {check.detail}"
    code, _, message = check.detail.partition(": ")
    kept: list[str] = []
    for place, sentence in enumerate(_SENTENCE_END.split(message.strip())):
        is_status = place == 0 and re.fullmatch(r"It ended as [a-z_]+, [a-z_]+\.", sentence)
        if is_status or sentence in _own_sentences():
            kept.append(sentence)
        elif kept[-1:] != [_LEFT_OUT]:
            kept.append(_LEFT_OUT)
    return f"failed: {code}: {' '.join(kept)}"


@cache
def _own_sentences() -> frozenset[str]:
    package = Path(__file__).parent.parent
    return frozenset(
        sentence
        for room in ("macos", "outbox")
        for path in (package / room).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for sentence in _SENTENCE_END.split(node.value.strip())
        if sentence.endswith(".") and " " in sentence
    )
