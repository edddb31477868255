"""Transcribing through a real afconvert."""

import subprocess
from pathlib import Path

import pytest

from imessage_hub import simulator
from imessage_hub.core.errors import UnsafeMedia
from imessage_hub.history.models import speech
from imessage_hub.macos.system import Mac

pytestmark = pytest.mark.mac
MAC = Mac(afconvert=("/usr/bin/afconvert",))
DEMO = Path(simulator.__file__).with_name("voice.caf")
VIDEO = Path(__file__).with_name("spare-key.mov")
"""The demo's voice note as AAC, beside one black frame of H.264."""


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("path", [DEMO, VIDEO], ids=["voice note", "video"])
def test_the_words_are_heard(models_dir, path, background):
    assert "spare key" in speech.transcribe(MAC, models_dir, path, background=background).text


def test_apples_own_opus_is_heard(models_dir, tmp_path):
    note = tmp_path / "Audio Message.caf"
    subprocess.run([*MAC.afconvert, "-f", "caff", "-d", "opus@24000", DEMO, note], check=True, timeout=60)
    assert "spare key" in speech.transcribe(MAC, models_dir, note).text


def test_a_damaged_file_is_refused(models_dir, tmp_path):
    (tmp_path / "bad.caf").write_bytes(b"caff and then nonsense")
    with pytest.raises(UnsafeMedia):
        speech.transcribe(MAC, models_dir, tmp_path / "bad.caf")
