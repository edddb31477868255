"""The mel spectrogram that Whisper reads, and what it shows of voices and pauses. A frame is 10 ms."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imessage_hub.history.models.encoder import Floats
from imessage_hub.history.models.speech.sound import RATE, Samples

PER_SECOND = 100
HOP = RATE // PER_SECOND
WINDOW = 30 * PER_SECOND
_SPAN, _BANDS = 400, 80


def _filters() -> Floats:
    """Slaney's triangles of equal area. His scale is linear up to 1 kHz, which is 15 mels, and logarithmic above."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, _BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(_SPAN, 1 / RATE)
    triangles = [np.interp(hertz, three, (0, 2 / (three[2] - three[0]), 0)) for three in sliding_window_view(edges, 3)]
    return np.array(triangles, np.float32).T


_FILTERS = _filters()
_TAPER = np.hanning(_SPAN + 1)[:-1].astype(np.float32)


def power(samples: Samples) -> Floats:
    """One row of bands for each frame."""
    padded = np.pad(samples.astype(np.float32) / 32768, _SPAN // 2)
    frames = sliding_window_view(padded, _SPAN)[::HOP][: len(samples) // HOP]
    bands: Floats = np.abs(np.fft.rfft(frames * _TAPER)) ** 2 @ _FILTERS
    return bands


def features(bands: Floats) -> Floats:
    """A batch of one window, filled up with silence and scaled as in Whisper's training."""
    levels = np.log10(np.maximum(np.pad(bands, ((0, WINDOW - len(bands)), (0, 0))), 1e-10))
    return np.ascontiguousarray((np.maximum(levels, levels.max() - 8).T[None] + 4) / 4, np.float32)


def pause(bands: Floats) -> int:
    """The frame at which to end a full window: the quietest half second in its last third."""
    start, length = WINDOW * 2 // 3, PER_SECOND // 2
    loudness = sliding_window_view(bands[start:].sum(axis=1), length).sum(axis=1)
    return start + len(loudness) - 1 - int(loudness[::-1].argmin()) + length // 2


def voiced(bands: Floats) -> list[int]:
    """The frames that may hold a voice: those well above the background, which silence, hum and hiss never are."""
    length = PER_SECOND // 10
    if len(bands) < 2 * length:
        return []
    # The lowest bands hold rumble and the highest no vowels. The rest are judged in four groups.
    groups = bands[:, 4:68].reshape(len(bands), 4, -1).mean(axis=2)
    smooth = np.median(sliding_window_view(groups, length, axis=0), axis=2)  # a median ignores clicks
    background = np.maximum(np.quantile(smooth, 0.1, axis=0), 1e-7)
    return [int(frame) for frame in np.flatnonzero((smooth > 4 * background).any(axis=1))]
