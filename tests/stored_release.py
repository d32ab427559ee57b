"""What a release stored, and what it read from that. To add a release's: python tests/stored_release.py."""

import json
import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import own_tables
from made_up_audio import LISTENERS, read_heard, store_features, store_heard
from tiny_models import save_encoder

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.harness.protocol import Inputs, Transcript
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.harness.saved import saved_models
from multimodal_uselecdeb.harness.settings_file import read_settings
from multimodal_uselecdeb.storage import digest
from multimodal_uselecdeb.studies.journal import Journal
from multimodal_uselecdeb.studies.search import tune

STORED = Path(__file__).resolve().parent / "data" / "stored"
AUDIO_COLUMNS = ("audio_features", "mfcc_statistics", "audio_status")
TEXTS = ["We must build the bridge.", "Thank you.", "Prices rose by 3.5 percent, and you know it.", "I do."]


def inputs():
    """Of every modality, and made by no library that could change."""
    size = len(TEXTS)
    start, duration = np.arange(size) * 6.0, np.array([2.5, 0.6, 5.0, 1.0])
    whole = Transcript(
        tuple(TEXTS),
        ("Lee",) * size,
        ("candidate",) * size,
        (0,) * size,
        tuple(start),
        tuple(start + duration),
    )

    def wave(*shape):
        return np.sin(np.arange(np.prod(shape), dtype=np.float32)).reshape(shape)

    columns = {"text": TEXTS, "transcript": [whole] * size, "position": np.arange(size)}
    columns |= {
        "duration": duration,
        "words": duration * 3,
        "pause_before": start % 1,
        "pause_after": start % 1,
    }
    columns |= {"audio_features": [wave(int(43 * each), 45) for each in duration]}
    return Inputs(columns | {"mfcc_statistics": wave(size, 64)}, size)


def predictions():
    return {
        path.as_posix(): mu.load_model(path, device="cpu").predict_proba(inputs()).tolist()
        for path in saved_models("models")
    }


def contents():
    """Of the files in the working directory, whose `cache` must be the home."""
    store = FeatureStore("sample", get_source("original"))
    rows = mu.load("sample", audio="original", split="all").to_list()
    (best,) = Path("runs").rglob("best.json")
    trials = Journal(best.parent, {}).trials.values()
    return {
        "features": digest([[row[name] for name in ("id", *AUDIO_COLUMNS)] for row in rows]),
        **{kind: digest(read_heard(store, kind)) for kind in LISTENERS},
        "scores": {run.experiment.model: run.scores.macro.f1 for run in read_results(Path("runs"))},
        "trials": [[trial.settings, trial.macro_f1] for trial in trials],
        "best": read_settings(best).settings,
    }


def save_models():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "we", "must", "the", "and", "I", "you", ".", ","]
    quick = {"epochs": 1, "device": "cpu", "precision": "fp32"}
    text = quick | {"encoder": save_encoder("encoder", words), "max_length": 32}
    vectors = quick | {"embeddings": "encoder", "text_units": 4}
    audio = {"audio_units": 2, "filters": 4}
    paper = {"recipe": "paper", "audio_units": 1, "filters1": 1, "filters2": 1, "dense_units": 1}
    for model, settings in [
        *((name, {}) for name in ("majority", "timing", "tfidf", "light", "svm-audio")),
        ("bilstm-audio", vectors | audio | {"fusion": "average"}),
        ("bilstm-audio", vectors | paper),
        ("bert-audio", text | audio),
        ("bert", text | {"recipe": "paper"}),
        ("context", text),
    ]:
        mu.run(model, config="sample", audio="tts_female", seeds=1, settings=settings, save="models")
    return text


def write():
    settings = save_models()
    tune("bert", config="sample", settings=settings, trials=3)
    own_tables.write("mine.csv", own_tables.numbered_rows())
    mu.run("random", config="mine.csv", seeds=1)
    guesses = (f"{id_},argument\n" for id_ in mu.load("sample", split="test")["id"])
    Path("guesses.csv").write_text("id,label\n" + "".join(guesses))
    mu.submit([Path("guesses.csv")], name="Guess", config="sample")
    store = store_features()
    for kind in LISTENERS:
        store_heard(store, kind)
    Path("expected.json").write_text(json.dumps({"predictions": predictions(), "contents": contents()}))
    with tarfile.open(STORED / f"{mu.__version__}.tar.xz", "x:xz") as archive:
        for name in ("models", "runs", "cache/features/sample/original", "expected.json"):
            archive.add(name, filter=lambda file: None if file.name.endswith(("lock", "locks")) else file)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["USELECDEB_HOME"] = "cache"
        write()
