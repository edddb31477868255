import hashlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from imessage_hub.core.files import file_lock
from imessage_hub.history import models
from tests.world import CHAT_SCHEMAS, IMESSAGE, chat_schema, made

os.environ["TZ"] = "America/Los_Angeles"
time.tzset()
# A shell's background job ignores Ctrl-C, and the commands that tests start would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

examples = int(os.environ.get("FUZZ_EXAMPLES", 100))
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=examples,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("mac") and sys.platform != "darwin":
        pytest.skip("needs a Mac")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS") and not item.get_closest_marker("mac"):
        report.outcome = "failed"
    return report


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def world(tmp_path):
    with made(tmp_path) as made_world:
        yield made_world


@pytest.fixture
def api(world):
    return world.serve()


@pytest.fixture
def story(tmp_path):
    """The demo as a new user meets it."""
    with made(tmp_path, story=True) as made_world:
        yield made_world


@pytest.fixture
def copied(tmp_path):
    """An archive on a system without Messages."""
    with made(tmp_path, demo=False) as made_world:
        yield made_world


@pytest.fixture(params=CHAT_SCHEMAS)
def apple(request, tmp_path):
    """The same, on the simulator's schema and on each of Apple's that is at hand."""
    with made(tmp_path, schema=chat_schema(request.param), demo=False) as made_world:
        yield made_world


@pytest.fixture(scope="session")
def chromium():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if program is None:
        pytest.skip("needs Chromium on the PATH, or its path in CHROMIUM")
    return {"executable_path": program, "args": ["--disable-background-networking", "--disable-component-update"]}


@pytest.fixture(scope="session")
def models_dir(tmp_path_factory):
    """The real models, for IMESSAGE_MODELS_DIR. They are kept between runs, until the code that makes them changes."""
    package = Path(models.__file__).parent
    code = b"".join(path.read_bytes() for path in (*sorted(package.glob("*.py")), package / "speech/convert.py"))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "imessage-hub/test-models"
    folder = cache / hashlib.sha256(code).hexdigest()[:12]
    env = os.environ | {"IMESSAGE_MODELS_DIR": str(folder), "IMESSAGE_MCP_DIR": str(tmp_path_factory.mktemp("state"))}
    with file_lock(cache / "lock"):
        done = subprocess.run(
            [IMESSAGE, "models", "install", "--yes", "--speech", "tiny"],
            env=env,
            capture_output=True,
            text=True,
            timeout=600,
        )
    if "Could not download" in done.stderr:
        pytest.skip("needs the model hub, once")
    assert done.returncode == 0, done.stderr
    return folder
