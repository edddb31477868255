"""The layout that docs/architecture.md describes."""

import ast
from pathlib import Path

import imessage_hub

SOURCE = Path(imessage_hub.__file__).parent
ROOMS = [
    "core",
    "apple",
    "macos",
    "history",
    "access",
    "outbox",
    "feed",
    "simulator",
    "hub",
    "formats",
    "operations",
    "client",
    "mcp",
    "rest",
    "console",
    "server",
    "cli",
    "__main__",
    "__init__",
]


def imports():
    for path in SOURCE.rglob("*.py"):
        room = path.relative_to(SOURCE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]:
                    yield room, name.split(".")


def test_imports_point_up_the_list():
    ours = {(room, name[1]) for room, name in imports() if name[0] == "imessage_hub" and len(name) > 1}
    assert len(ours) > 40
    assert [(room, other) for room, other in ours if ROOMS.index(other) > ROOMS.index(room)] == []


def test_only_the_macos_room_starts_a_process_and_no_surface_holds_sql():
    assert {room for room, name in imports() if name[0] in ("subprocess", "AppKit")} == {"macos"}
    assert {room for room, name in imports() if name[0] == "sqlite3"}.isdisjoint(ROOMS[ROOMS.index("hub") :])
