"""The optional models: installing them, what they answer, and doing without."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from imessage_hub.core.files import file_lock
from imessage_hub.history.models import Models

QUESTION = "where did we have dinner?"
PASSAGES = ["Bob: my car is in the shop until Monday, " * 40, "Ann: we had dinner at the sushi place", "", "ok \ud83d"]


@pytest.fixture(scope="module")
def models(models_dir):
    return Models(models_dir)


@pytest.fixture
def empty_hub(world):
    """A model hub that has nothing. It lists what it was asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        world.env["HF_ENDPOINT"] = f"http://127.0.0.1:{server.server_port}"
        yield asked
        server.shutdown()


def check(world, **env):
    report = world.json("doctor", **env)
    assert report["ok"]
    return next(one for one in report["checks"] if one["name"] == "models")


@pytest.mark.parametrize(("word", "relative"), [("restaurant", "cafe"), ("dog", "puppy"), ("dentists", "dental")])
def test_related_words_come_best_first(models, word, relative):
    words, cosines = zip(*models.related(word), strict=True)
    assert (len(words) > 100, relative in words[:30], word in words) == (True, True, False)
    assert list(cosines) == sorted(cosines, reverse=True)
    assert 0 < cosines[-1] < cosines[0] <= 1


@pytest.mark.parametrize("word", ["", "寿司", "2025550111", "xqzjvkwpqzxjqzkx", "a" * 500, "\ud83d"], ids=ascii)
def test_what_is_no_english_word_has_no_relatives(models, word):
    assert models.related(word) == []


def test_the_answer_ranks_first_from_any_thread(models):
    with ThreadPoolExecutor(3) as pool:
        for logits in pool.map(lambda _: models.rerank(QUESTION, PASSAGES * 3), range(3)):
            assert [logit > 0 for logit in logits] == [False, True, False, False] * 3
    assert models.rerank(QUESTION, []) == []


def test_an_install_is_noticed(world, models_dir):
    waiting = Models(world.state / "models")
    assert (waiting.related("dog"), waiting.rerank(QUESTION, PASSAGES)) == ([], None)
    assert "imessage models install" in check(world)["detail"]
    shutil.copytree(models_dir, world.state / "models")
    assert (waiting.problem(), bool(waiting.related("dog")), check(world)["ok"]) == (None, True, True)
    assert "already installed" in world.cli("models", "install").stdout


@pytest.mark.parametrize("name", ["find.json", "*/words.npz", "*/reranker/model.bin"])
def test_damage_is_reported_and_raises_nothing(world, models_dir, name):
    folder = shutil.copytree(models_dir, world.home / "elsewhere")
    with next(folder.glob(name)).open("r+b") as file:
        file.seek(file.seek(0, 2) // 2)
        file.write(b'"damage"')
    damaged = Models(folder)
    assert (damaged.related("dog"), damaged.rerank(QUESTION, PASSAGES)) == ([], None)
    assert "damaged" in check(world, IMESSAGE_MODELS_DIR=str(folder))["detail"]


def test_without_the_extra_the_cure_names_it(world, models_dir):
    hidden = "import sys; sys.modules['ctranslate2'] = None; from imessage_hub.cli.main import main; main()"
    world.program = [sys.executable, "-c", hidden]
    assert ".[media,models]" in check(world, IMESSAGE_MODELS_DIR=str(models_dir))["detail"]
    assert ".[media,models]" in world.cli("models", "install", "--yes", status=1).stderr


def test_importing_loads_no_library():
    code = "import sys, imessage_hub.cli.models; sys.exit(bool({'ctranslate2', 'huggingface_hub'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_nothing_is_downloaded_without_consent(world, empty_hub):
    offer = world.cli("models", "install", stdin="\n", status=1).stdout
    assert ("182 MB" in offer, "293 MB" in offer) == (True, True)
    assert "Whisper" not in world.cli("models", "install", "--speech", "none", stdin="\n", status=1).stdout
    assert "--yes" in world.cli("models", "install", status=1).stderr
    assert "imessage models install" in world.cli("setup", "--yes", "--no-service").stdout
    assert "475 MB" in world.cli("setup", "--no-service", stdin="\n\n").stdout
    assert empty_hub == []


def test_only_what_is_missing_is_fetched(world, models_dir, empty_hub):
    folder = shutil.copytree(models_dir, world.state / "models")
    assert "already installed" in world.cli("models", "install", "--speech", "tiny").stdout
    assert "whisper-small" in world.cli("models", "install", "--speech", "small", "--yes", status=1).stderr
    assert "already installed" in world.cli("models", "install").stdout
    next(folder.glob("*/whisper/model.bin")).write_bytes(b"damage")
    assert "already installed" in world.cli("models", "install", "--speech", "none").stdout
    assert "whisper-base/tokenizer.json is missing" in world.cli("models", "install", "--from", ".", status=1).stderr
    assert "182 MB" not in world.cli("models", "install", "--yes", status=1).stdout
    assert {path.split("/")[2] for path in empty_hub if "resolve" in path} == {"whisper-small", "whisper-base"}


def test_a_failed_download_leaves_nothing(world, empty_hub):
    assert "Could not download" in world.cli("setup", "--no-service", stdin="\ny\n", status=1).stderr
    assert any("all-MiniLM-L6-v2" in path for path in empty_hub)
    assert [path.name for path in (world.state / "models").iterdir()] == ["find.lock"]


def test_a_named_folder_must_hold_the_publishers_files(world, empty_hub):
    tokenizer = world.home / "mine/all-MiniLM-L6-v2/tokenizer.json"
    assert "is missing" in world.cli("models", "install", "--from", "mine", status=1).stderr
    tokenizer.parent.mkdir(parents=True)
    tokenizer.write_text("{}")
    assert "Get it again" in world.cli("models", "install", "--from", "mine", status=1).stderr
    with file_lock(world.state / "models/find.lock"):
        assert "Another command" in world.cli("models", "install", "--from", "mine", status=1).stderr
    assert empty_hub == []
