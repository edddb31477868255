"""Running Whisper over a recording, which it hears 30 seconds at a time."""

import zlib
from collections.abc import Iterator
from pathlib import Path

import ctranslate2
from tokenizers import Tokenizer

from imessage_hub.core.model import Spoken
from imessage_hub.history.models import layout
from imessage_hub.history.models.encoder import Floats
from imessage_hub.history.models.speech import spectrum
from imessage_hub.history.models.speech.reports import Heard
from imessage_hub.history.models.speech.sound import Samples
from imessage_hub.history.models.speech.spectrum import HOP, PER_SECOND, WINDOW

_FIRST_TIME, _TIME_STEP = 50364, 0.02
"""The tokens from this one on are times."""
_LEAD = PER_SECOND // 2
_MAX_TOKENS = 224
_LOOP_RATIO = 2.4
"""Text that uses up the tokens and compresses better than this is the model repeating itself."""
_AGAINST_LOOPS = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 4}


class Whisper:
    def __init__(self, files: Path, threads: int) -> None:
        self._model = ctranslate2.models.Whisper(
            str(files / layout.WHISPER), compute_type="int8", intra_threads=threads
        )
        self._tokenizer = Tokenizer.from_file(str(files / layout.TOKENIZER))

    def listen(self, samples: Samples) -> Iterator[Heard]:
        start, language = 0, None
        while len(bands := spectrum.power(samples[start * HOP : (start + WINDOW) * HOP])):
            # A window ends in a pause, so that no word is split between two.
            end = spectrum.pause(bands) if len(bands) == WINDOW else len(bands)
            voiced = [frame for frame in spectrum.voiced(bands) if frame < end]
            segments: list[Spoken] = []
            if voiced and voiced[0] > 2 * _LEAD:  # Whisper expects the first word within a second
                end = voiced[0] - _LEAD
            elif voiced:
                segments, guess = self._hear(bands[:end], language)
                if segments:
                    language, last = guess, round(segments[-1].end * PER_SECOND)
                    # It sometimes stops early. The next window then starts where it stopped.
                    if last > PER_SECOND and sum(frame > last + _LEAD for frame in voiced) > _LEAD:
                        end = last
            offset, start = start / PER_SECOND, start + end
            placed = [Spoken(round(offset + one.start, 2), round(offset + one.end, 2), one.text) for one in segments]
            yield Heard(start / PER_SECOND, placed, language)

    def _hear(self, bands: Floats, language: str | None) -> tuple[list[Spoken], str]:
        encoded = self._model.encode(ctranslate2.StorageView.from_array(spectrum.features(bands)))
        token, certainty = self._model.detect_language(encoded)[0][0]
        is_clear = certainty > 0.75
        if is_clear or language is None:
            language = token.strip("<|>")
        prompt = ["<|startoftranscript|>", f"<|{language}|>", "<|transcribe|>"]
        for options in {}, _AGAINST_LOOPS:
            [result] = self._model.generate(
                encoded, [prompt], return_scores=True, return_no_speech_prob=True, **options
            )
            segments = list(self._segments(result.sequences_ids[0], len(bands) / PER_SECOND))
            text = " ".join(one.text for one in segments).encode()
            ran_out = len(result.sequences_ids[0]) >= _MAX_TOKENS
            if not ran_out or len(text) <= _LOOP_RATIO * len(zlib.compress(text)):
                break
        # Of knocks and tunes it makes words such as "Thanks for watching!", but it doubts them in several ways.
        if result.scores[0] < -1 and (result.no_speech_prob > 0.35 or not is_clear):
            return [], language
        # If it ran out of tokens, the last stretch is unfinished, and the next window hears it again.
        return segments[:-1] if ran_out and len(segments) > 1 else segments, language

    def _segments(self, tokens: list[int], seconds: float) -> Iterator[Spoken]:
        """Each stretch of words lies between two times. The last may lack its end."""
        start, words = 0.0, list[int]()
        for token in *tokens, _FIRST_TIME + WINDOW:
            if token < _FIRST_TIME:
                words.append(token)
                continue
            end = min((token - _FIRST_TIME) * _TIME_STEP, seconds)
            text = self._tokenizer.decode(words).strip()
            if start < seconds and any(map(str.isalnum, text)):
                yield Spoken(start, end, text)
            start, words = end, []
