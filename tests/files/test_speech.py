"""Speech to text, with the smallest real Whisper."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from imessage_hub import simulator
from imessage_hub.core.errors import Unavailable, UnsafeMedia
from imessage_hub.history.models import speech
from imessage_hub.history.models.speech import sound
from imessage_hub.macos.system import Mac
from tests.files.speaking import RATE, opus_voice_note, recording, spoken, talking_video, voice_note

WORDS = "Please bring the umbrella to the station tomorrow."
DEMO = Path(simulator.__file__).with_name("voice.caf")
# Its WAV has a further chunk before the samples, as afconvert's has.
AFCONVERT = """
import av, sys
with av.open(sys.argv[-2]) as source, av.open(sys.argv[-1], "w") as target:
    stream = target.add_stream("pcm_s16le", rate=16000, layout="mono")
    for frame in *source.decode(audio=0), None:
        target.mux(stream.encode(frame))
"""
WITH_AFCONVERT = Mac(afconvert=(sys.executable, "-c", AFCONVERT))


@pytest.fixture
def hear(models_dir, tmp_path):
    pytest.importorskip("av")

    def transcribe(data, mac=None, **options):
        (tmp_path / "file").write_bytes(data)
        return speech.transcribe(mac or Mac(), models_dir, tmp_path / "file", **options)

    return transcribe


def test_a_voice_note_gives_words_language_and_times(hear):
    heard = hear(opus_voice_note(WORDS))
    assert ("umbrella" in heard.text, heard.source, heard.language, heard.left_out) == (True, "whisper", "en", None)
    assert 0 <= heard.segments[0].start < heard.segments[-1].end < 5


def test_the_demos_voice_note_is_understood_in_the_background(hear):
    assert "spare key is under the blue flower" in hear(DEMO.read_bytes(), background=True).text


@pytest.mark.parametrize(
    ("container", "codec", "rate"),
    [
        ("caf", "pcm_s16le", 48_000),
        ("ipod", "aac", 44_100),
        ("mov", "aac", 48_000),
        ("mp3", "mp3", 44_100),
        ("wav", "pcm_s16le", 8000),
    ],
)
def test_each_format_is_decoded(tmp_path, container, codec, rate):
    samples = spoken(WORDS)
    (tmp_path / "file").write_bytes(recording(samples, container, codec, rate=rate))
    decoded, left_out = sound.read("av", tmp_path / "file", 60)
    assert (len(decoded) / sound.RATE, left_out) == (pytest.approx(len(samples) / RATE, abs=0.2), None)
    assert decoded.std() > samples.std() / 2


def test_amr_is_decoded(tmp_path):
    """Nothing at hand encodes it, so these are 50 empty frames of 20 ms."""
    pytest.importorskip("av")
    (tmp_path / "file").write_bytes(b"#!AMR\n" + (b"\x3c" + bytes(31)) * 50)
    assert len(sound.read("av", tmp_path / "file", 60)[0]) == sound.RATE


def test_no_word_is_lost_at_the_edge_of_a_window(hear):
    things = "umbrella", "computer", "newspaper", "camera", "medicine", "telephone", "chocolate", "television"
    places = "station", "hospital", "office", "library", "restaurant", "airport", "museum", "university"
    pairs = list(zip(things, places, strict=True))
    words = " ".join(f"Please bring the {thing} to the {place} tomorrow morning." for thing, place in pairs)
    heard = hear(recording(np.concatenate([np.zeros(5 * RATE), spoken(words)])))
    assert [word for word in (*things, *places) if heard.text.lower().count(word) != 1] == []
    starts = [one.start for one in heard.segments]
    assert (starts == sorted(starts), 4 < starts[0] < 6, heard.segments[-1].end > 35) == (True, True, True)


def test_what_is_not_speech_gives_no_words(hear):
    time = np.arange(30 * RATE) / RATE
    hum, hiss = 3000 * np.sin(2 * np.pi * 200 * time), np.random.default_rng(0).normal(0, 2000, len(time))
    beeps = (5000 * np.sin(2 * np.pi * 900 * time) * (time % 1 < 0.3))[: 8 * RATE]
    heard = hear(recording(np.concatenate([0 * time, hum, hiss, beeps])))
    assert (heard.text, heard.language, heard.left_out) == ("", None, None)


def test_a_speaker_who_repeats_is_not_taken_for_a_loop(hear):
    assert 1 <= hear(recording(np.tile(spoken(WORDS), 5))).text.count("umbrella") <= 5


@pytest.mark.parametrize("mac", [Mac(), WITH_AFCONVERT], ids=["av", "afconvert"])
def test_videos_and_bad_files_leave_nothing_behind(hear, mac, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert "umbrella" in hear(talking_video(WORDS), mac).text
    assert hear(recording(None, "mov", picture=True), mac).text == ""
    with pytest.raises(UnsafeMedia, match="damaged"):
        hear(b"caff and then nonsense", mac)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_playlist_opens_no_other_file(hear, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.caf").write_bytes(voice_note(WORDS))
    with pytest.raises(UnsafeMedia):
        hear(b"ffconcat version 1.0\nfile private.caf\n")


def test_the_limit_of_length_keeps_the_start(hear, monkeypatch):
    monkeypatch.setattr(speech, "_MAX_SECONDS", 4)
    heard = hear(recording(np.concatenate([spoken(WORDS), np.zeros(RATE), spoken("I am at the hospital.")])))
    assert ("umbrella" in heard.text, "hospital" in heard.text, "first 0:04" in heard.left_out) == (True, False, True)


def test_the_limit_of_time_keeps_what_was_heard(hear, monkeypatch):
    """A child that stalls after one window stands in for a slow computer."""
    line = '{"type":"Heard","until":65,"segments":[{"start":0,"end":2,"text":"Hello"}],"language":"en"}'
    stalling = "sh", "-c", 'printf "%s\\n{" "$0"; sleep 30', line
    monkeypatch.setattr(speech, "_FOREGROUND", speech._FOREGROUND._replace(launcher=stalling, timeout=1))
    heard = hear(b"")
    assert (heard.text, heard.left_out) == ("Hello", "Transcribing stops after 1 s, so what follows 1:05 is left out.")


def test_what_is_missing_or_damaged_names_the_cure(models_dir, tmp_path, monkeypatch):
    pytest.importorskip("av")
    folder = tmp_path / "models"
    with pytest.raises(Unavailable, match=r"not installed.*imessage models install"):
        speech.transcribe(Mac(), folder, DEMO)
    shutil.copytree(models_dir, folder, ignore=shutil.ignore_patterns("find*"))
    assert speech.problem(Mac(), folder) is None
    next(folder.glob("*/whisper/model.bin")).write_bytes(b"damage")
    with pytest.raises(Unavailable, match=r"damaged.*imessage models install"):
        speech.transcribe(Mac(), folder, DEMO)
    monkeypatch.setitem(sys.modules, "av", None)
    assert ("[media]" in speech.problem(Mac(), folder), speech.problem(WITH_AFCONVERT, folder)) == (True, None)
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    assert "[media,models]" in speech.problem(Mac(), folder)


def test_importing_loads_no_library():
    code = f"import sys, {speech.__name__}; sys.exit(bool({{'numpy', 'av', 'ctranslate2'}} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
