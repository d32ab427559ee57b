"""Whisper over a recording of any length."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from time import monotonic

import numpy as np
import torch

from multimodal_uselecdeb.audio.devices import has_bf16
from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.audio.recognition import is_speech, load_whisper, most_tokens
from multimodal_uselecdeb.audio.transcription.attention import IN_BLOCKS
from multimodal_uselecdeb.audio.transcription.greedy import Decoded, decode_greedily
from multimodal_uselecdeb.audio.transcription.stretches import FRAME_SECONDS, RATE, SpeechDetector, Stretch
from multimodal_uselecdeb.audio.transcription.words import Words, as_sentences, timed_words
from multimodal_uselecdeb.progress import note

# The decoder's keys and values for the sound are most of a batch's memory.
_BATCH_BYTES, _MOST_AT_ONCE = {"cpu": 2**29, "cuda": 2**31}, {"cpu": 16, "cuda": 32}
_REPETITIVE = 2.4  # Whisper's own limit on how well a text may compress
_SURELY_SPEECH, _DOUBTED = 0.98, 0.5
_WORTH_HEARING = round(1.5 / FRAME_SECONDS)  # frames of speech
_SECONDS_BETWEEN_NOTES = 60


class Transcriber:
    """`name` is on the Hugging Face Hub or a folder. `device` is "cpu", "cuda", "cuda:N" or "auto"."""

    def __init__(self, name: str, device: str = "auto") -> None:
        self._detect = SpeechDetector()
        self._whisper, self._tokenizer = load_whisper(name, None, device)
        model, kind = self._whisper.model, self._whisper.device.type
        if has_bf16(self._whisper.device):
            model.to(torch.bfloat16)
            if kind == "cpu":
                model.set_attn_implementation(IN_BLOCKS)
        self._tokenizer.clean_up_tokenization_spaces = False  # which the library otherwise warns of
        config = model.config
        row = 2 * config.decoder_layers * config.max_source_positions * config.d_model * model.dtype.itemsize
        self._at_once = max(min(_BATCH_BYTES[kind] // row, _MOST_AT_ONCE[kind]), 1)

    def __call__(self, blocks: Iterable[Samples]) -> list[Words]:
        """The sentences in blocks of mono sound at 22,050 Hz."""
        stretches, again = self._detect(blocks), list[Stretch]()
        heard: dict[int, list[Words]] = {}
        noted = monotonic()
        with self._whisper.running():
            while batch := list(islice(chain(_drained(again), stretches), self._at_once)):
                for stretch, decoded in zip(batch, self._decode(batch), strict=True):
                    heard[int(stretch.places[0])], left = self._judge(stretch, decoded)
                    again += left
                if monotonic() > noted + _SECONDS_BETWEEN_NOTES:
                    note(f"Recognised {max(heard) * FRAME_SECONDS / 60:.0f} minutes so far.")
                    noted = monotonic()
        return as_sentences([heard[place] for place in sorted(heard)])

    def _decode(self, batch: list[Stretch]) -> list[Decoded]:
        model = self._whisper.model
        # On a CPU, one window's activations stay in the cache.
        groups = [[stretch] for stretch in batch] if model.device.type == "cpu" else [batch]
        features = (self._whisper.inputs([each.sound.ravel() for each in group]) for group in groups)
        encoded = torch.cat(
            [model.get_encoder()(each["input_features"].to(model.dtype))[0] for each in features]
        )
        return decode_greedily(model, encoded, [most_tokens(each.sound.size, RATE) for each in batch])

    def _judge(self, stretch: Stretch, decoded: Decoded) -> tuple[list[Words], list[Stretch]]:
        """The words to keep, and the parts of the stretch to hear again. Each part is shorter than it."""
        # A sung or bowed note can pass the detector, but seldom surely, and Whisper doubts it too.
        is_sure = np.median(stretch.chances[stretch.is_speech]) > _SURELY_SPEECH
        if (decoded.no_speech > _DOUBTED and not is_sure) or not is_speech(
            decoded.no_speech, decoded.confidence
        ):
            return [], []
        text = self._tokenizer.decode(decoded.tokens).encode()
        if not decoded.has_ended or len(text) > _REPETITIVE * len(zlib.compress(text)):
            if stretch.is_speech.sum() < 2 * _WORTH_HEARING:
                return [], []
            middle = stretch.pause_within(len(stretch) // 3, len(stretch) * 2 // 3)
            return [], [part for part in (stretch[:middle], stretch[middle:]) if part.is_speech.any()]
        words, reached = timed_words(decoded, stretch, self._tokenizer)
        # Whisper may stop early, as at a change of speaker.
        is_unfinished = reached > 0 and stretch.is_speech[reached:].sum() >= _WORTH_HEARING
        return words, [stretch[reached:]] if is_unfinished else []


def _drained(stretches: list[Stretch]) -> Iterator[Stretch]:
    while stretches:
        yield stretches.pop()
