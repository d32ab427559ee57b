"""Long artificial recordings whose sentence boundaries are known: three Piper voices read a debate."""

import json
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter

from multimodal_uselecdeb.audio.decoding import joined
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples, to_samples
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.corpus.text import count_words, spoken_text
from multimodal_uselecdeb.storage import digest, home

VOICES = {
    "Republican": "en/en_US/john/medium/en_US-john-medium",
    "Democratic": "en/en_US/ljspeech/medium/en_US-ljspeech-medium",
    None: "en/en_GB/cori/high/en_GB-cori-high",
}
_LEVEL = 0.05
# A sentence lasts from its first to its last hundredth of a second within 35 dB of its loudest.
_EDGE = 10 ** (-35 / 20)


class Line(NamedTuple):
    text: str
    sound: Samples


class Take(NamedTuple):
    sound: Samples
    texts: list[str]
    bounds: list[tuple[float, float] | None]  # None for a sentence that was left out of the sound


def read_aloud(debate: str, first: int) -> Iterator[Line]:
    for row in open_corpus("us").sentences(["debate", "position", "party", "text"]).to_pylist():
        if row["debate"] == debate and row["position"] >= first and count_words(row["text"]):
            yield Line(row["text"], _spoken(spoken_text(row["text"]), VOICES.get(row["party"], VOICES[None])))


def lasting(lines: Iterator[Line], seconds: float) -> list[Line]:
    taken: list[Line] = []
    while sum(len(line.sound) for line in taken) < to_samples(seconds):
        taken.append(next(lines))
    return taken


def _spoken(text: str, voice: str) -> Samples:
    path = home() / "piper" / f"{digest([text, voice])[:20]}.npy"
    if not path.exists():
        from piper import SynthesisConfig

        repeatable = SynthesisConfig(noise_scale=0, noise_w_scale=0)
        sound = joined(chunk.audio_float_array for chunk in _voice(voice).synthesize(text, repeatable))
        hop = SAMPLE_RATE // 100
        loudness = sound[: len(sound) // hop * hop].reshape(-1, hop).std(axis=1)
        loud = np.flatnonzero(loudness > loudness.max() * _EDGE)
        sound = sound[loud[0] * hop : (loud[-1] + 1) * hop]
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, sound * (_LEVEL / sound.std()))
    stored: Samples = np.load(path)
    return stored


@cache
def _voice(name: str) -> Any:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from piper import PiperConfig, PiperVoice

    model, config = (hf_hub_download("rhasspy/piper-voices", name + end) for end in (".onnx", ".onnx.json"))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with open(config, encoding="utf-8") as file:  # noqa: PTH123
        return PiperVoice(
            onnxruntime.InferenceSession(model, options), PiperConfig.from_dict(json.load(file))
        )


def record(lines: list[Line], noise_db: float, seed: int, aside: list[Line] | None = None) -> Take:
    """Pauses last 0.1 to 1.5 s, and the noise is `noise_db` under the speech.

    With `aside`, that speech comes untranscribed after a third of the lines. There are then also three
    bursts of applause, and five lines are left out: a run of three, one alone, and the one after the aside.
    """
    generator, count = np.random.default_rng(seed), len(lines)
    left_out = {count // 3, count // 2, *islice(range(count * 3 // 4, count), 3)} if aside else set()
    applauded = {count // 6: 4, count * 3 // 5: 8, count * 7 // 8: 15} if aside else {}
    pieces: list[Samples] = []
    bounds: list[tuple[float, float] | None] = []

    def add(sound: Samples) -> tuple[float, float]:
        pieces.append(np.zeros(to_samples(0.1 * 15 ** generator.random()), np.float32))
        start = sum(map(len, pieces))
        pieces.append(sound)
        return start / SAMPLE_RATE, (start + len(sound)) / SAMPLE_RATE

    for index, line in enumerate(lines):
        if aside and index == count // 3:
            for other in aside:
                add(other.sound)
        if index in applauded:
            add(applause(applauded[index], generator))
        bounds.append(None if index in left_out else add(line.sound))
    sound = joined([*pieces, np.zeros(SAMPLE_RATE, np.float32)])
    noise = lfilter([1], [1, -0.9], generator.standard_normal(len(sound), np.float32))
    sound += noise * (_LEVEL * 10 ** (-noise_db / 20) / noise.std())
    return Take(sound, [line.text for line in lines], bounds)


def applause(seconds: float, generator: np.random.Generator) -> Samples:
    """Two hundred claps a second, as loud as the speech, swelling and dying away."""
    length = to_samples(seconds)
    claps = (generator.random(length) < 200 / SAMPLE_RATE) * generator.random(length)
    sound = lfilter([1], [1, -0.99], claps) * lfilter([1], [1, -0.6], generator.standard_normal(length))
    sound *= np.sin(np.linspace(0, np.pi, length)) ** 0.5
    scaled: Samples = (sound * (_LEVEL / sound.std())).astype(np.float32)
    return scaled
