"""Recordings that the tests speak themselves."""

import io
import shutil
import struct
import subprocess

import numpy as np
import pytest

RATE = 24_000


def spoken(words, voice="en-us"):
    """Mono 16-bit samples at RATE."""
    if shutil.which("espeak-ng") is None:
        pytest.skip("needs espeak-ng")
    av = pytest.importorskip("av")
    command = ["espeak-ng", "-v", voice, "-s", "140", "--stdout", "--stdin"]
    wav = subprocess.run(command, input=words.encode(), capture_output=True, check=True, timeout=60).stdout
    resampler = av.AudioResampler("s16", "mono", RATE)
    with av.open(io.BytesIO(wav)) as source:
        frames = [one for frame in (*source.decode(audio=0), None) for one in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def recording(samples, container="caf", codec="pcm_s16le", *, rate=RATE, picture=False):
    """With no samples, the file has no sound track."""
    av = pytest.importorskip("av")
    encoded = io.BytesIO()
    with av.open(encoded, "w", format=container) as target:
        video = target.add_stream("mpeg4", rate=1, width=64, height=48) if picture else None
        audio = None if samples is None else target.add_stream(codec, rate=rate, layout="mono")
        if video:
            for frame in av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8), "rgb24"), None:
                target.mux(video.encode(frame))
        if audio:
            frame = av.AudioFrame.from_ndarray(np.asarray(samples, np.int16)[None], "s16", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            target.mux([*audio.encode(frame), *audio.encode(None)])
    return encoded.getvalue()


def voice_note(words):
    """PCM in a CAF file."""
    return recording(spoken(words))


def opus_voice_note(words):
    """Opus in a CAF file, as Apple records it. FFmpeg cannot write that, so the packets are taken from Ogg."""
    av = pytest.importorskip("av")
    with av.open(io.BytesIO(recording(spoken(words), "ogg", "libopus"))) as source:
        packets = [bytes(packet) for packet in source.demux() if packet.size]
    frames = RATE // 50
    sizes = b"".join(bytes([128 | n >> 7, n & 127] if n > 127 else [n]) for n in map(len, packets))
    chunks = {
        b"desc": struct.pack(">d4s5I", RATE, b"opus", 0, 0, frames, 1, 0),
        b"pakt": struct.pack(">qqii", len(packets), len(packets) * frames, 0, 0) + sizes,
        b"data": bytes(4) + b"".join(packets),
    }
    return b"caff\0\1\0\0" + b"".join(struct.pack(">4sq", kind, len(body)) + body for kind, body in chunks.items())


def talking_video(words, container="mp4"):
    """`container` may also be "mov"."""
    return recording(spoken(words), container, "aac", picture=True)
