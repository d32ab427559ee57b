"""Measure `analyze`: its labels, its recognition beside the transformers pipeline, and long recordings."""

import json
import re
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import torch
import transformers
import typer
from alignment_speech import applause, lasting, read_aloud, record

from multimodal_uselecdeb.analysis.choosing import DEFAULT_MODELS, choose_models
from multimodal_uselecdeb.analysis.passage import Passage
from multimodal_uselecdeb.analysis.pipeline import analyze
from multimodal_uselecdeb.audio.alignment.transcript import Sentence
from multimodal_uselecdeb.audio.decoding import decode, joined
from multimodal_uselecdeb.audio.devices import has_bf16, resolve_device
from multimodal_uselecdeb.audio.layout import SAMPLE_RATE, Samples, to_samples
from multimodal_uselecdeb.audio.makers import DEFAULT_RECOGNISER
from multimodal_uselecdeb.audio.transcription.transcriber import Transcriber
from multimodal_uselecdeb.audio.word_errors import word_error_rate
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.corpus.syncmap import read_sentences
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.results import encode_predictions

app = typer.Typer(add_completion=False)

# Whether there are times and speakers, and how many sentences are given at once.
CASES = {
    "times and speakers": (True, True, None),
    "times": (True, False, None),
    "speakers": (False, True, None),
    "neither": (False, False, None),
    "neither, 10 sentences at a time": (False, False, 10),
}


def _show(**figures: Any) -> None:
    print(json.dumps(figures), flush=True)


def _passages(
    split: str, times: bool, speakers: bool, size: int | None
) -> Iterator[tuple[list[str], Passage]]:
    """The split's debates as a user would give them: whole, and with no word of who is a candidate."""
    corpus = open_corpus("us")
    debates = set(corpus.read(get_config("full"), split)["debate"].to_pylist())
    table = corpus.sentences(["id", "debate", "text", "speaker", "start", "end"]).to_pylist()
    for _, own in groupby((row for row in table if row["debate"] in debates), lambda row: row["debate"]):
        whole = list(own)
        for first in range(0, len(whole), size or len(whole)):
            rows = whole[first : first + (size or len(whole))]
            sentences = [Sentence(row["text"], row["speaker"] if speakers else None) for row in rows]
            bounds = [(row["start"], row["end"]) if times else None for row in rows]
            yield [row["id"] for row in rows], Passage(sentences, bounds)


@app.command()
def labels(split: str = "validation", predictions: Path | None = None) -> None:
    """Three-class scores on `full`. The test split gets the default alone, which was chosen on validation."""
    table = open_corpus("us").read(get_config("full"), split)
    truth = table["component"].to_numpy()
    choices = [DEFAULT_MODELS, *([(name,) for name in DEFAULT_MODELS] if split != "test" else [])]
    labellers = {" + ".join(names): choose_models(names) for names in choices}
    for (name, labeller), case in product(labellers.items(), CASES):
        by_id: dict[str, Any] = {}
        for ids, passage in _passages(split, *CASES[case]):
            by_id |= dict(zip(ids, labeller(passage), strict=True))
        # A sentence with no word but "uh" gets no label, which counts as `other`.
        found = np.nan_to_num([by_id[id_] for id_ in table["id"].to_pylist()])
        scores, sure = score(truth, found.argmax(axis=1), COMPONENTS), found.max(axis=1)
        gaps = np.bincount((10 * sure).astype(int), sure - (found.argmax(axis=1) == truth))
        _show(
            model=name,
            case=case,
            macro_f1=round(scores.macro.f1, 3),
            f1={label: round(each.f1, 3) for label, each in scores.per_class.items()},
            accuracy=round(scores.accuracy, 3),
            calibration_error=round(abs(gaps).sum() / len(truth), 3),
        )
        if predictions:
            predictions.mkdir(parents=True, exist_ok=True)
            content = encode_predictions(table["id"], found, COMPONENTS)
            stem = re.sub(r"\W+", "-", f"{split} {name} {case}")
            (predictions / f"{stem}.parquet").write_bytes(content)


def _recordings(folder: Path) -> dict[str, tuple[Samples, str]]:
    found = {}
    for path in sorted(folder.glob("*.mp3")):
        said = " ".join(row.text for row in read_sentences(path.with_suffix(".csv").read_text("utf-8")))
        with path.open("rb") as file:
            found[path.stem] = joined(decode(file, str(path))), said
    return found


def _ours(name: str, device: str) -> Callable[[Samples], str]:
    transcribe = Transcriber(name, device)
    return lambda sound: " ".join(sentence.text for sentence in transcribe([sound]))


def _peers(name: str, device: str) -> dict[str, Callable[[Samples], str]]:
    """Greedy, in bf16 where that is faster, and in batches wherever the pipeline can make them."""
    transformers.logging.set_verbosity_error()
    place = resolve_device(device)
    dtype = torch.bfloat16 if has_bf16(place) else torch.float32
    pipeline = transformers.pipeline("automatic-speech-recognition", name, dtype=dtype, device=place)
    decoding = {"language": "en", "task": "transcribe", "num_beams": 1, "do_sample": False, "temperature": 0}

    def hear(sound: Samples, **options: Any) -> str:
        return str(
            pipeline(soxr.resample(sound, SAMPLE_RATE, 16000), generate_kwargs=decoding, **options)["text"]
        )

    chunked = partial(hear, chunk_length_s=30, batch_size=16)
    return {
        "sequential": partial(hear, return_timestamps=True),
        "chunks": partial(chunked, return_timestamps=True),
        "chunks, no overlap": partial(chunked, return_timestamps=True, stride_length_s=0),
        "chunks, word times": partial(chunked, return_timestamps="word", batch_size=4),
    }


@app.command()
def recognition(
    folder: Path,
    recogniser: str = DEFAULT_RECOGNISER,
    device: str = "auto",
    repeats: int = 1,
    peer: str = "all",
) -> None:
    """Word errors and time on mp3 files with sync maps of the same names. The contenders take turns."""
    recordings = _recordings(folder)
    peers = {} if peer == "none" else _peers(recogniser, device)
    contenders = {"analyze": _ours(recogniser, device), **({peer: peers[peer]} if peer in peers else peers)}
    for hear in contenders.values():
        hear(next(iter(recordings.values()))[0][: to_samples(3)])
    for _, (name, (sound, said)), (contender, hear) in product(
        range(repeats), recordings.items(), contenders.items()
    ):
        wall, cpu = time.perf_counter(), time.process_time()
        heard = hear(sound)
        _show(
            recording=name,
            contender=contender,
            cpu_s=round(time.process_time() - cpu, 1),
            wall_s=round(time.perf_counter() - wall, 1),
            word_error_rate=round(word_error_rate([said], [heard]), 3),
        )


def _without_speech(seconds: int = 30) -> dict[str, Samples]:
    generator, size = np.random.default_rng(0), to_samples(seconds)
    times = np.arange(size) / SAMPLE_RATE

    def tune(beat: float, lowest: float) -> Any:
        pitches = lowest * 2 ** (generator.choice([0, 2, 4, 5, 7, 9, 12], int(seconds / beat) + 1) / 12)
        phases = 2 * np.pi * np.cumsum(pitches[(times / beat).astype(int)]) / SAMPLE_RATE
        return np.exp(-3 * (times % beat) / beat) * sum(np.sin(k * phases) / k for k in range(1, 9))

    drums = generator.standard_normal(size) * np.exp(-30 * (times % 0.5))
    sounds = {
        "silence": np.zeros(size),
        "hiss": generator.normal(0, 0.002, size),
        "loud noise": generator.normal(0, 0.2, size),
        "hum": 0.1 * np.sin(2 * np.pi * 60 * times) + 0.03 * np.sin(2 * np.pi * 180 * times),
        "applause": applause(seconds, generator),
        "music": 0.08 * (tune(0.25, 440) + tune(0.5, 220) + tune(1, 110) + drums),
    }
    return {name: sound.astype(np.float32) for name, sound in sounds.items()}


@app.command()
def silence(recogniser: str = DEFAULT_RECOGNISER, device: str = "auto") -> None:
    """The words that are heard in artificial sounds with no speech."""
    contenders = {"analyze": _ours(recogniser, device), "pipeline": _peers(recogniser, device)["sequential"]}
    for name, sound in _without_speech().items():
        _show(sound=name, **{contender: hear(sound).strip()[:40] for contender, hear in contenders.items()})


@app.command()
def boundaries(minutes: float = 4, recogniser: str = DEFAULT_RECOGNISER, device: str = "auto") -> None:
    """On Piper's speech, whose times are known. A minute without speech follows, and more speech."""
    take = record(lasting(read_aloud("34_2008", 30), 60 * minutes), 25, seed=10)
    sound = joined([take.sound, *_without_speech(10).values(), take.sound[: to_samples(20)]])
    heard = Transcriber(recogniser, device)([sound])
    within = [each for each in heard if each.start < len(take.sound) / SAMPLE_RATE]
    found, errors = np.array([each[1:] for each in within]), []
    for text, bounds in zip(take.texts, take.bounds, strict=True):
        nearest = int(abs(found - bounds).sum(axis=1).argmin())
        if word_error_rate([text], [within[nearest].text]) <= 0.2:
            errors.append(abs(found[nearest] - bounds))
    gap = len(take.sound) / SAMPLE_RATE + np.array([1, 59])
    _show(
        sentences=len(take.texts),
        found_whole=len(errors),
        error_ms=(1000 * np.quantile(errors, [0.5, 0.95])).round().tolist(),
        word_error_rate=round(word_error_rate([" ".join(take.texts)], [" ".join(s.text for s in within)]), 3),
        touching_a_minute_without_speech=sum(
            bool(each.start < gap[1] and each.end > gap[0]) for each in heard
        ),
    )


@app.command()
def length(
    folder: Path, minutes: float = 60, recogniser: str = DEFAULT_RECOGNISER, device: str = "auto"
) -> None:
    """The whole job, files included, on the recordings repeated to this length."""
    sound = joined(sound for sound, _ in _recordings(folder).values())
    choose_models(DEFAULT_MODELS)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "long.wav")
        with soundfile.SoundFile(path, "w", SAMPLE_RATE, 1) as file:
            while left := to_samples(60 * minutes) - file.frames:
                file.write(sound[:left])
        wall, cpu = time.perf_counter(), time.process_time()
        analysis = analyze(path, recogniser=recogniser, device=device)
        analysis.write(scratch)
    _show(
        minutes=minutes,
        sentences=len(analysis.sentences),
        cpu_s=round(time.process_time() - cpu),
        wall_s=round(time.perf_counter() - wall),
        peak_gb=round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
    )


if __name__ == "__main__":
    app()
