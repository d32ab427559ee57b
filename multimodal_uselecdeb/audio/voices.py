"""Every labelled sentence in an artificial voice, as in section 5 of Mestre et al."""

from collections.abc import Container, Mapping, Sequence
from functools import cache, partial
from importlib import metadata

import numpy as np

from multimodal_uselecdeb.audio.espeak import SPEEDS, speak
from multimodal_uselecdeb.audio.jobs import Clips, Job
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE
from multimodal_uselecdeb.audio.sound_jobs import sound_job
from multimodal_uselecdeb.audio.sources import VOICES
from multimodal_uselecdeb.audio.store import FeatureStore, Part, Slot
from multimodal_uselecdeb.corpus.text import count_words, spoken_text
from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.storage import digest

_CALIBRATION_SENTENCES = 600
_CALIBRATION_ROUNDS = 4


def voice_jobs(store: FeatureStore, device: str) -> list[Job]:
    parts = store.parts()
    if (
        len(parts) == len(store.slots)
        and len({part.origin.get("speed") for part in parts.values()} - {None}) == 1
    ):
        # The same engine and words would be calibrated to the same speed again.
        jobs = repeated_jobs(store, parts, device)
        if all(job.origin == parts[job.slot.debate].origin for job in jobs):
            return jobs
    voice = VOICES[store.source.kind]
    texts = [text for slot in store.slots.values() for text in _script(slot).values()]
    speed = calibrate(
        texts[:: max(len(texts) // _CALIBRATION_SENTENCES, 1)], voice, store.source.words_per_minute
    )
    return [_job(slot, voice, speed, device) for slot in store.slots.values()]


def repeated_jobs(store: FeatureStore, parts: Mapping[str, Part], device: str = "cpu") -> list[Job]:
    """Jobs that speak at the speed of the stored features, with no new calibration."""
    voice = VOICES[store.source.kind]
    return [_job(store.slots[debate], voice, part.origin["speed"], device) for debate, part in parts.items()]


def _job(slot: Slot, voice: str, speed: int, device: str) -> Job:
    script = _script(slot)
    origin = {
        "engine": f"espeakng-loader {metadata.version('espeakng-loader')}",
        "voice": voice,
        "speed": speed,
        "script": digest(script),
    }
    return sound_job(slot, origin, partial(_spoken, script, voice, speed), device)


def _script(slot: Slot) -> dict[str, str]:
    return {row["id"]: spoken_text(row["text"]) for row in slot.sentences}


def calibrate(texts: Sequence[str], voice: str, words_per_minute: int) -> int:
    """The engine's speed that gives this rate on these sentences. Its own scale is off by about a tenth."""
    if not np.array_equal(speak(texts[0], voice, words_per_minute), speak(texts[0], voice, words_per_minute)):
        raise UselecdebError(
            "espeak-ng does not repeat itself in this process. Does other code have it loaded?"
        )
    start = words_per_minute
    if len(texts) < _CALIBRATION_SENTENCES:  # each round speaks a small corpus whole, so a tenth goes ahead
        start = _closest_speed(texts[::10], voice, words_per_minute, start)
    return _closest_speed(texts, voice, words_per_minute, start)


def _closest_speed(texts: Sequence[str], voice: str, words_per_minute: int, start: int) -> int:
    words = max(sum(map(count_words, texts)), 1)

    @cache
    def measured(speed: int) -> float:
        return words * 60 * SAMPLE_RATE / sum(len(speak(text, voice, speed)) for text in texts)

    tried = [start]
    for _ in range(_CALIBRATION_ROUNDS):
        speed = round(tried[-1] * words_per_minute / measured(tried[-1]))
        tried.append(min(max(speed, SPEEDS[0]), SPEEDS[-1]))
    return min(tried, key=lambda speed: abs(measured(speed) - words_per_minute))


def _spoken(script: dict[str, str], voice: str, speed: int, ids: Container[str]) -> Clips:
    return ((id_, speak(text, voice, speed)) for id_, text in script.items() if id_ in ids)
