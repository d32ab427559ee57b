"""Time feature extraction and decoding against librosa, side by side, on your own recordings of speech."""

import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import librosa
import numpy as np
import psutil
import torch
import typer
from librosa_features import shared_stft, six_calls
from threadpoolctl import threadpool_limits
from timing import best_seconds

from multimodal_uselecdeb.audio import FEATURE_GROUPS, SAMPLE_RATE, extract_features
from multimodal_uselecdeb.audio.decoding import decode, joined
from multimodal_uselecdeb.audio.layout import Samples
from multimodal_uselecdeb.harness.usage import hardware

CLIP_SECONDS = (1, 4, 20, 120)
CORPUS_HOURS = 44


def read(path: Path) -> Samples:
    with path.open("rb") as file:
        return joined(decode(file, str(path)))


def clips_of(sound: Samples, seconds: int) -> list[Samples]:
    size = seconds * SAMPLE_RATE
    return [sound[start : start + size] for start in range(0, len(sound) - size + 1, size)]


def one_by_one(extract: Callable[[Samples], object], clips: list[Samples]) -> None:
    for clip in clips:
        extract(clip)


def report(title: str, audio_seconds: float, seconds: dict[str, float]) -> None:
    ours = next(iter(seconds.values()))
    cells = (f"{name} {audio_seconds / taken:,.0f} ({taken / ours:.1f})" for name, taken in seconds.items())
    print(f"{title:18}", ", ".join(cells), flush=True)


def report_agreement(clips: list[Samples], device: str) -> None:
    ours, theirs = extract_features(clips, device=device), [six_calls(clip) for clip in clips]
    for group, columns in FEATURE_GROUPS.items():
        pairs = [(a[:, columns], b[:, columns]) for a, b in zip(ours, theirs, strict=True)]
        worst = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs if b.any())
        print(f"{group:10} worst relative error of a clip {worst:.1e}")
    differences = [abs(a - b) for a, b in zip(ours, theirs, strict=True)]
    ties = sum(int((each[:, FEATURE_GROUPS["rolloff"]] > 1).sum()) for each in differences)
    tunings = sum(each[:, FEATURE_GROUPS["chroma"]].max() > 1e-3 for each in differences)
    print(f"roll-off differs in {ties} of {sum(map(len, ours))} frames")
    print(f"tuning differs in {tunings} of {len(clips)} clips")


def report_cpu(recordings: list[Path], sound: Samples, repeats: int) -> None:
    report_agreement(clips_of(sound, 4), "cpu")

    print("Times real time on one core (and time taken against ours):")
    cores = torch.get_num_threads()
    with threadpool_limits(1):
        torch.set_num_threads(1)
        decoders: dict[str, Callable[[], object]] = {
            "ours": lambda: [read(path) for path in recordings],
            "librosa.load": lambda: [librosa.load(path) for path in recordings],
        }
        report("decode, resample", len(sound) / SAMPLE_RATE, best_seconds(decoders, repeats))
        for seconds in CLIP_SECONDS:
            clips = clips_of(sound, seconds)
            contenders: dict[str, Callable[[], object]] = {
                "ours": partial(extract_features, clips),
                "ours, a call a clip": partial(one_by_one, lambda clip: extract_features([clip]), clips),
                "six calls": partial(one_by_one, six_calls, clips),
                "shared STFT": partial(one_by_one, shared_stft, clips),
            }
            report(f"{seconds} s clips", len(clips) * seconds, best_seconds(contenders, repeats))

    def on_threads(threads: int) -> None:
        torch.set_num_threads(threads)
        extract_features(clips)

    clips = clips_of(sound, 4) * 8
    counts = sorted({1, 2, cores} & set(range(1, (psutil.cpu_count() or 1) + 1)), reverse=True)
    by_cores: dict[str, Callable[[], object]] = {f"{n} cores": partial(on_threads, n) for n in counts}
    report("4 s clips", len(clips) * 4, best_seconds(by_cores, repeats))


def report_gpu(sound: Samples, repeats: int) -> None:
    report_agreement(clips_of(sound, 4), "cuda")
    clips = clips_of(np.resize(sound, CORPUS_HOURS * 3600 * SAMPLE_RATE), 5)
    taken = best_seconds({"gpu": partial(extract_features, clips, device="cuda")}, repeats)["gpu"]
    print(f"{CORPUS_HOURS} hours from decoded audio on {hardware('cuda')}: {taken:.1f} s")


def main(recordings: list[Path], repeats: int = 3, gpu: bool = False) -> None:
    warnings.simplefilter("ignore")
    sound = np.concatenate([read(path) for path in recordings])
    print(f"{hardware('cpu')}; torch {torch.__version__}, librosa {version('librosa')}")
    if gpu:
        report_gpu(sound, repeats)
    else:
        report_cpu(recordings, sound, repeats)


if __name__ == "__main__":
    typer.run(main)
