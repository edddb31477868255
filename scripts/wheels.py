"""Checks that every admitted Python installs the package and its extras without a compiler."""

import os
import subprocess
import sys
import tempfile
import tomllib
from itertools import product
from pathlib import Path

from packaging.specifiers import SpecifierSet

PLATFORMS = ("x86_64-apple-darwin", "aarch64-apple-darwin", "x86_64-manylinux_2_28", "aarch64-manylinux_2_28")

if __name__ == "__main__":
    uv = sys.argv[1]
    admitted = SpecifierSet(tomllib.loads(Path("pyproject.toml").read_text())["project"]["requires-python"])
    with tempfile.TemporaryDirectory() as folder:
        locked = f"{folder}/requirements.txt"
        export = ["export", "--locked", "--no-dev", "--all-extras", "--no-emit-project", "-o", locked]
        subprocess.run([uv, *export], check=True, stdout=subprocess.DEVNULL)
        for version, platform in product(admitted.filter(f"3.{minor}" for minor in range(30)), PLATFORMS):
            trial = ["pip", "install", "--quiet", "--dry-run", "--no-build", "--no-deps", "--target", folder]
            trial += ["--python-version", version, "--python-platform", platform, "-r", locked]
            if subprocess.run([uv, *trial], env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "12.0"}).returncode:
                sys.exit(f"Python {version} on {platform} would need a compiler.")
