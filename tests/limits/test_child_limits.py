"""The time, the memory and the number of child processes, in docs/limits.md and docs/models.md."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.history.models import speech
from imessage_hub.history.models.speech import afconvert, child
from imessage_hub.macos import converters, imsg, system
from imessage_hub.macos.system import Finished, Mac
from imessage_hub.simulator import media
from tests.files import making
from tests.limits.test_file_limits import add
from tests.world import ToolError, eventually

HANGING = "sh", "-c", "exec sleep 20"


@pytest.fixture
def hang(monkeypatch):
    """Makes a module's children hang, and gives each only a moment. Returns the seconds that each was meant to get."""

    def hanging(module, only=None):
        allowed = []

        def run(command, *arguments, timeout, **options):
            if only and only not in arguments:
                return system.run(command, *arguments, timeout=timeout, **options)
            allowed.append(timeout)
            return system.run(HANGING, timeout=0.02, **options)

        monkeypatch.setattr(module, "run", run)
        return allowed

    return hanging


@pytest.fixture
def note(monkeypatch, tmp_path):
    """The path of a voice note. Most tests here never get as far as Whisper, so it need not be installed."""
    monkeypatch.setattr(speech, "problem", lambda *_: None)
    (tmp_path / "note.caf").write_bytes(b"caff")
    return tmp_path / "note.caf"


@pytest.mark.parametrize(
    ("name", "asked", "seconds"),
    [("a.png", "preview", 30), ("a.pdf", "preview", 30), ("a.mp4", "preview", 30), ("a.pdf", "text", 60)],
)
def test_a_picture_gets_30_s_and_a_text_60(world, api, hang, name, asked, seconds):
    allowed = hang(converters)
    _, route = add(world, name, b"never read")
    refused = api.get(f"{route}/{asked}")
    assert (refused.status_code, allowed) == (422, [seconds])
    assert f"took over {seconds} s, so it was stopped" in refused.text


def test_sips_gets_30_s(hang, tmp_path):
    allowed = hang(converters)
    (tmp_path / "a.heic").write_bytes(media.heic_photo())
    with pytest.raises(UnsafeMedia, match="took over 30 s"):
        converters.small_picture(Mac(sips=HANGING), tmp_path / "a.heic", None)
    assert allowed == [30]


def test_the_background_gives_a_file_15_minutes_and_goes_on_to_the_next(world, hang):
    allowed = hang(converters)
    for name in ("a.pdf", "b.pdf"):
        add(world, name, making.pdf(name))
    world.serve(IMESSAGE_INDEX_FILES="true")
    eventually(lambda: len(allowed) >= 2, 60)
    assert allowed[:2] == [15 * 60] * 2


def test_an_edit_by_imsg_gets_30_s_and_is_then_in_doubt(world, hang):
    allowed = hang(imsg, only="edit")
    world.behave(imsg="bridged", patience=1 / 64)
    api, row = world.serve(), world.store.add(world.ann, "hi")
    with pytest.raises(ToolError, match=r"did not confirm the edit.*Read it again before retrying"):
        api.tool("edit_message", message_id=row.id, text="ho")
    assert allowed == [30 / 64]


@pytest.mark.parametrize(("background", "seconds"), [(False, 50), (True, 20 * 60)])
def test_a_transcription_gets_50_s_or_20_minutes_in_the_background(hang, note, background, seconds):
    allowed = hang(speech)
    heard = speech.transcribe(Mac(), note.parent, note, background=background)
    assert (allowed, f"stops after {seconds} s" in heard.left_out) == ([seconds], True)


@pytest.mark.parametrize("background", [False, True])
def test_afconvert_gets_30_s(hang, note, background):
    allowed = hang(afconvert)
    with pytest.raises(UnsafeMedia, match="took over 30 s"):
        speech.transcribe(Mac(afconvert=HANGING), note.parent, note, background=background)
    assert allowed == [30]


def test_a_transcription_ends_at_30_minutes(models_dir, note):
    """The stand-in for afconvert writes silence, a second more than is allowed."""
    script = (
        f"import sys; wav = open(sys.argv[-1], 'wb'); wav.write(bytes(12) + b'data'); wav.truncate({1801 * 32_000})"
    )
    heard = speech.transcribe(Mac(afconvert=(sys.executable, "-c", script)), models_dir, note)
    assert heard.left_out == "Only the first 30:00 of a recording is transcribed."


def test_a_transcription_that_swells_is_stopped_and_keeps_what_was_heard(note, monkeypatch):
    """The child hears one window, and then finds that it may have only 1 MiB."""
    script = f"""
import sys, time, {child.__name__} as child
def work(*_):
    yield {{"type": "Heard", "until": 65, "segments": [{{"start": 0, "end": 2, "text": "Hello"}}], "language": "en"}}
    child._MEMORY = 1 << 20
    time.sleep(20)
    yield child.Done(None)
child._work = work
child.main(*sys.argv[1:])
"""
    monkeypatch.setattr(speech, "own_program", lambda _: (sys.executable, "-c", script))
    heard = speech.transcribe(Mac(), note.parent, note)
    assert (heard.text, heard.left_out) == ("Hello", "Transcribing failed at 1:05, so what follows is left out.")
    assert child._MEMORY == 2 << 30


def most_at_once(monkeypatch, module, work, expected):
    """Starts one job more than are expected to run together, and counts the children while none of them ends."""
    started, release = threading.Semaphore(0), threading.Event()

    def run(*_, **__):
        started.release()
        release.wait(60)
        return Finished(0, b'{"type": "Done", "left_out": null}\n', b"")

    monkeypatch.setattr(module, "run", run)
    with ThreadPoolExecutor(expected + 1) as pool:
        jobs = [pool.submit(work) for _ in range(expected + 1)]
        count = sum(started.acquire(timeout=seconds) for seconds in [10] * expected + [0.1])
        release.set()
    for job in jobs:
        job.result()
    return count


def test_two_files_are_converted_at_a_time(world, api, monkeypatch):
    routes = [add(world, f"{number}.pdf", b"never read")[1] for number in range(3)]
    assert most_at_once(monkeypatch, converters, lambda: api.get(f"{routes.pop()}/preview"), 2) == 2


@pytest.mark.parametrize("background", [False, True])
def test_one_file_is_transcribed_at_a_time(note, monkeypatch, background):
    def work():
        speech.transcribe(Mac(), note.parent, note, background=background)

    assert most_at_once(monkeypatch, speech, work, 1) == 1
