"""Measure both aligners: on artificial speech with known boundaries, on real recordings, and for speed."""

import json
import resource
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import torch
import typer
from alignment_speech import Take, lasting, read_aloud, record

from multimodal_uselecdeb.audio.alignment.aeneas import PAPER_TASK, AeneasAligner
from multimodal_uselecdeb.audio.alignment.checking import check_recording
from multimodal_uselecdeb.audio.alignment.ctc import CtcAligner
from multimodal_uselecdeb.audio.alignment.listener import STEP_SECONDS
from multimodal_uselecdeb.audio.alignment.player import Kind, Passage, write_player
from multimodal_uselecdeb.audio.alignment.probes import Mapped
from multimodal_uselecdeb.audio.alignment.timing import Aligner, Timing, align
from multimodal_uselecdeb.audio.alignment.transcript import Sentence
from multimodal_uselecdeb.audio.decoding import decode, joined
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples, to_samples
from multimodal_uselecdeb.audio.recognition import Recogniser
from multimodal_uselecdeb.audio.word_errors import word_error_rate
from multimodal_uselecdeb.corpus.syncmap import read_sentences
from multimodal_uselecdeb.errors import UselecdebError

app = typer.Typer(add_completion=False)

# The settings of `ctc` and of the tuned aeneas were chosen on a reading of another debate, 26_2000.
DEBATE = "34_2008"
TUNED_AENEAS = (
    PAPER_TASK.replace("min=0.3", "min=0.1"),
    "mfcc_window_shift=0.02|mfcc_window_length=0.05|vad_min_nonspeech_length=0.1",
)


def _aligners(device: str) -> dict[str, Aligner]:
    return {
        "ctc": CtcAligner(device=device),
        "aeneas": AeneasAligner(),
        "aeneas, tuned": AeneasAligner(*TUNED_AENEAS),
    }


def _timed(work: Callable[[], Any]) -> tuple[Any, dict[str, float]]:
    def cpu() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    wall, spent = time.perf_counter(), cpu()
    result = work()
    return result, {"wall_s": round(time.perf_counter() - wall, 1), "cpu_s": round(cpu() - spent, 1)}


def _show(**figures: Any) -> None:
    print(json.dumps(figures), flush=True)


def _milliseconds(errors: Any) -> list[int]:
    """The median, the 95th percentile and the worst."""
    return [round(1000 * float(each)) for each in np.quantile(errors, [0.5, 0.95, 1])]


def scores(timings: list[Timing], take: Take) -> dict[str, Any]:
    """`outside_pause` forgives a boundary that falls anywhere in the pause beside its sentence."""
    said = [(timing.bounds, true) for timing, true in zip(timings, take.bounds, strict=True) if true]
    found = np.array([bounds or (np.nan, np.nan) for bounds, _ in said])
    true = np.array([true for _, true in said])
    earliest = np.column_stack([np.append(0, true[:-1, 1]), true[:, 1]])
    latest = np.column_stack([true[:, 0], np.append(true[1:, 0], np.inf)])
    is_found = ~np.isnan(found[:, 0])
    errors = abs(found - true)[is_found]
    left_out = [timing for timing, true in zip(timings, take.bounds, strict=True) if not true]
    return {
        "sentences": len(said),
        "error_ms": _milliseconds(errors),
        "outside_pause_ms": _milliseconds(abs(found - found.clip(earliest, latest))[is_found]),
        "over_1_s": int((errors.max(axis=1) > 1).sum()),
        "wrongly_missing": int((~is_found).sum()),
        "doubtful": sum(timing.status == "doubtful" for timing in timings),
        "left_out_and_flagged": f"{sum(not timing.bounds for timing in left_out)} of {len(left_out)}",
    }


@app.command()
def accuracy(minutes: float = 10, device: str = "auto") -> None:
    """Boundary errors on Piper's speech."""
    lines, aside = lasting(read_aloud(DEBATE, 30), 60 * minutes), lasting(read_aloud(DEBATE, 600), 26)
    takes = {
        "quiet": record(lines, 25, seed=10),
        "noisy": record(lines, 10, seed=11),
        "disturbed": record(lines, 25, seed=12, aside=aside),
    }
    aligners = _aligners(device)
    for condition, take in takes.items():
        for name, aligner in aligners.items():
            timings, taken = _timed(partial(aligner, [take.sound], take.texts))
            seconds = round(len(take.sound) / SAMPLE_RATE)
            _show(condition=condition, aligner=name, seconds=seconds, **taken, **scores(timings, take))


@app.command()
def real(folder: Path, judge: str = "openai/whisper-tiny", device: str = "auto") -> None:
    """On mp3 files with sync maps of the same names. Those are no truth, so Whisper also hears each clip."""
    aligners, recogniser = _aligners(device), Recogniser(judge, device=device)
    del aligners["aeneas, tuned"]
    for path in sorted(folder.glob("*.mp3")):
        given = read_sentences(path.with_suffix(".csv").read_text("utf-8"))
        texts = [row.text for row in given]
        with path.open("rb") as file:
            sound = joined(decode(file, str(path)))
        for name, aligner in aligners.items():
            timings, taken = _timed(partial(aligner, [sound], texts))
            clips = [sound[slice(*map(to_samples, timing.bounds or (0, 0)))] for timing in timings]
            pairs = [(timing.bounds, row[1:3]) for timing, row in zip(timings, given, strict=True)]
            _show(
                recording=path.stem,
                aligner=name,
                seconds=round(len(sound) / SAMPLE_RATE),
                **taken,
                sentences=len(texts),
                word_error_rate=round(word_error_rate(texts, recogniser(clips)), 3),
                from_given_ms=_milliseconds([abs(np.subtract(*pair)) for pair in pairs if pair[0]]),
                doubtful=sum(timing.status == "doubtful" for timing in timings),
                missing=[row.position + 1 for row, pair in zip(given, pairs, strict=True) if not pair[0]],
            )


@app.command()
def check(folder: Path, device: str = "auto") -> None:
    """The check of `features`, on the mp3 files joined into one debate and then altered."""
    sounds, sentences = list[Samples](), list[Mapped]()
    for path in sorted(folder.glob("*.mp3")):
        at = sum(map(len, sounds)) / SAMPLE_RATE
        for row in read_sentences(path.with_suffix(".csv").read_text("utf-8")):
            sentences.append(Mapped(str(len(sentences) + 1), row.text, at + row.start, at + row.end))
        with path.open("rb") as file:
            sounds.append(joined(decode(file, str(path))))
    sound, other = joined(sounds), record(lasting(read_aloud(DEBATE, 30), 600), 25, seed=10).sound
    middle, listen = len(sound) // 3, CtcAligner(device=device).listen
    cases = {
        "as it is": [sound],
        "10 s lead-in": [other[: to_samples(10)], sound],
        f"30 s cut at {middle / SAMPLE_RATE:.0f} s": [sound[:middle], sound[middle + to_samples(30) :]],
        "another debate": [other],
    }
    for case, parts in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            soundfile.write(path := Path(scratch, "debate.wav"), joined(parts), SAMPLE_RATE)
            try:
                verdict, taken = _timed(partial(check_recording, path, sentences, listen))
            except UselecdebError as error:
                _show(case=case, refused=str(error))
                continue
        lost = [each.start for each in sentences if verdict.realigned and each.id not in verdict.realigned]
        _show(case=case, **taken, finding=verdict.finding, lost_at_s=[round(start) for start in lost])


@app.command()
def speed(
    hours: str = "0.2,1,3", aeneas_hours: float = 1, replay: bool = False, device: str = "auto"
) -> None:
    """Time and memory on one take, repeated to each length. aeneas needs about 3 GB an hour.

    With --replay the network hears the take once and its output is used again. All else runs in full.
    """
    take = record(lasting(read_aloud(DEBATE, 30), 600), 25, seed=10)
    sound = np.pad(take.sound, (0, -len(take.sound) % to_samples(STEP_SECONDS)))
    period = len(sound) / SAMPLE_RATE
    ctc, loading = _timed(partial(CtcAligner, device=device))
    _show(loading=loading, threads=torch.get_num_threads())
    network, heard = ctc.listen._chances, list[torch.Tensor]()
    for repeats in (max(round(float(each) * 3600 / period), 1) for each in hours.split(",")):
        windows = count()

        def replayed(window: torch.Tensor, windows: Any = windows) -> torch.Tensor:
            index: int = next(windows) % round(period / STEP_SECONDS)
            if index == len(heard):
                heard.append(network(window))
            return heard[index].clone()

        if replay:
            ctc.listen._chances = replayed
        bounds = [
            (start + turn * period, end + turn * period)
            for turn in range(repeats)
            for start, end in filter(None, take.bounds)
        ]
        whole = Take(sound, take.texts * repeats, list(bounds))
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "long.wav")
            with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1, "PCM_16") as file:
                for _ in range(repeats):
                    file.write(sound)
            _measure("ctc", ctc, path, whole, resource.RUSAGE_SELF)
            passages = [
                Passage(text, None, pair, Kind("ok", "blue"))
                for text, pair in zip(whole.texts, bounds, strict=True)
            ]
            page = path.with_suffix(".html")
            _, taken = _timed(partial(write_player, page, "", "", passages, path, period * repeats))
            _show(page_mb=page.stat().st_size // 10**6, **taken, peak_gb=_peak_gb(resource.RUSAGE_SELF))
            if period * (repeats - 0.5) <= aeneas_hours * 3600:
                _measure("aeneas", AeneasAligner(), path, whole, resource.RUSAGE_CHILDREN)


def _measure(name: str, aligner: Aligner, path: Path, take: Take, whose: int) -> None:
    found, taken = _timed(partial(align, path, list(map(Sentence, take.texts)), aligner))
    errors = scores(found.timings, take)
    _show(
        aligner=name,
        hours=round(found.seconds / 3600, 2),
        **taken,
        peak_gb=_peak_gb(whose),
        **{key: errors[key] for key in ("error_ms", "wrongly_missing")},
    )


def _peak_gb(whose: int) -> float:
    return round(resource.getrusage(whose).ru_maxrss * 1024 / 1e9, 2)


if __name__ == "__main__":
    app()
