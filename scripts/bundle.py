"""Lays out an MCPB bundle in a folder, for `make bundle` to validate and pack."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

from imessage_hub.mcp import tools

ROOT = Path(__file__).parent.parent
ENTRY = """import sys

from imessage_hub.cli.main import main

# The same grant as `imessage setup` gives an assistant: it asks before each write.
sys.argv[1:] = ["mcp", "--send", "ask", "--format", "compact", *sys.argv[1:]]
main()
"""


def manifest(project):
    return {
        "manifest_version": "0.4",
        "name": project["name"],
        "display_name": "Messages",
        "version": project["version"],
        "description": project["description"],
        "author": {"name": project["name"]},
        "license": project["license"],
        "server": {
            "type": "uv",
            "entry_point": "server.py",
            "mcp_config": {"command": "uv", "args": ["run", "--frozen", "--directory", "${__dirname}", "server.py"]},
        },
        "tools": tools.descriptions(),
        "prompts_generated": True,
        "compatibility": {"platforms": ["darwin"], "runtimes": {"python": project["requires-python"]}},
    }


if __name__ == "__main__":
    folder, settings = Path(sys.argv[1]), (ROOT / "pyproject.toml").read_text()
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("uv.lock", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    # The host runs uv itself, and must not install the test tools.
    (folder / "pyproject.toml").write_text(settings.replace("[tool.uv]\n", "[tool.uv]\ndefault-groups = []\n"))
    (folder / "server.py").write_text(ENTRY)
    (folder / "manifest.json").write_text(json.dumps(manifest(tomllib.loads(settings)["project"]), indent=2))
