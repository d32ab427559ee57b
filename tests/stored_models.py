"""Models that a release saved, and what they predicted. To add a release's: python tests/stored_models.py."""

import json
import os
import tarfile
import tempfile
from pathlib import Path

import numpy as np
from tiny_models import save_encoder

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.protocol import Inputs, Transcript
from multimodal_uselecdeb.harness.saved import saved_models

STORED = Path(__file__).resolve().parent / "data" / "stored"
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


def write():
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
    expected = {
        path.as_posix(): mu.load_model(path).predict_proba(inputs()).tolist()
        for path in saved_models("models")
    }
    Path("expected.json").write_text(json.dumps(expected))
    with tarfile.open(STORED / f"{mu.__version__}.tar.xz", "x:xz") as archive:
        for name in ("models", "runs/results", "runs/leaderboard.json", "expected.json"):
            archive.add(name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write()
