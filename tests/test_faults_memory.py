"""Wherever memory runs out, the message names what to change."""

import sys
from unittest import mock

import numpy as np
import pytest
import torch
from tiny_whisper import save_whisper
from tones import save_tone_model

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import CtcAligner, Recogniser, SpeechEncoder, extract_features
from multimodal_uselecdeb.audio.jobs import Job, run_jobs
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.cli import main
from multimodal_uselecdeb.models.engine import Engine

CLIP = np.random.default_rng(0).normal(0, 0.1, 22050).astype(np.float32)
FULL_GPU = mock.Mock(side_effect=torch.OutOfMemoryError)


def raising(error):
    return mock.Mock(side_effect=error)


@pytest.mark.parametrize("step", ["create", "fit", "predict"])
@pytest.mark.parametrize(
    ("exhaust", "message"),
    [
        (FULL_GPU, r"GPU ran out.*`batch_size`.*--jobs.*device=cpu"),
        (raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling")), "GPU ran out"),
        (lambda: np.empty(2**59), r"machine ran out.*`batch_size`.*at once\.$"),
        (lambda: torch.empty(2**59), "machine ran out"),
    ],
)
def test_a_users_model_is_told_its_own_settings(tmp_path, step, exhaust, message):
    class Mine:
        def __init__(self, batch_size=8, device="cpu"):
            step == "create" and exhaust()

        def fit(self, train, validation):
            step == "fit" and exhaust()

        def predict_proba(self, inputs):
            exhaust()

    with pytest.raises(mu.UselecdebError, match=message):
        mu.run(Mine, config="sample", seeds=1, out=tmp_path, progress=False)


def test_context_predicts_in_batches_that_follow_the_setting(encoder_folder, tmp_path, monkeypatch):
    settings = {"encoder": encoder_folder, "epochs": 1, "batch_size": 2, "max_length": 64}
    original, sizes = Engine.log_odds, []

    def log_odds(self, questions, size):
        sizes.extend(len(make.args[0]) for make in questions)
        return original(self, questions, size)

    monkeypatch.setattr(Engine, "log_odds", log_odds)
    mu.run("context", config="sample", seeds=1, out=tmp_path, settings=settings, save=tmp_path / "models")
    assert max(sizes) == 2 * 320 // 64

    model = mu.load_model(tmp_path / "models")
    monkeypatch.setattr(Engine, "log_odds", FULL_GPU)
    with pytest.raises(mu.UselecdebError, match=r'GPU ran out.*device="cpu"'):
        model.predict(["A sentence."])
    monkeypatch.setattr(torch.nn.Module, "to", FULL_GPU)
    with pytest.raises(mu.UselecdebError, match=r'GPU ran out.*device="cpu"'):
        mu.load_model(tmp_path / "models")
    with pytest.raises(mu.UselecdebError, match=r"GPU ran out.*`batch_size`.*`max_length`.*`encoder`"):
        mu.run("context", config="sample", seeds=2, out=tmp_path, settings=settings)


@pytest.mark.parametrize("method", ["to", "__call__"])
def test_the_speech_models_name_the_device(tmp_path, monkeypatch, method):
    whisper, tones = str(save_whisper(tmp_path / "whisper")), str(save_tone_model(tmp_path / "tones"))
    monkeypatch.setattr(torch.nn.Module, method, FULL_GPU)
    for listen in (
        lambda: Recogniser(whisper)([CLIP]),
        lambda: SpeechEncoder(whisper)([CLIP]),
        lambda: CtcAligner(tones).listen([CLIP]),
    ):
        with pytest.raises(mu.UselecdebError, match=r"GPU ran out.*a smaller.*--device cpu"):
            listen()


def test_features_stop_at_the_first_debate_that_does_not_fit(empty_home, monkeypatch):
    store, produce = FeatureStore("sample", get_source("original")), raising(torch.OutOfMemoryError)
    with pytest.raises(mu.UselecdebError, match=r"GPU ran out.*--jobs.*--device cpu"):
        run_jobs(store, [Job(slot, {}, produce) for slot in store.slots.values()], workers=1)
    assert produce.call_count == 1
    monkeypatch.setattr("multimodal_uselecdeb.audio.extractor.spectra_on", FULL_GPU)
    with pytest.raises(mu.UselecdebError, match=r'GPU ran out.*device="cpu"'):
        extract_features([CLIP])


def test_any_command_explains_it_but_hides_no_other_error(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["uselecdeb", "build"])
    for error, ending, message in (
        (MemoryError, SystemExit, "machine ran out of memory"),
        (RuntimeError("a bug"), RuntimeError, "a bug"),
    ):
        monkeypatch.setattr("multimodal_uselecdeb.folder.build_folder", raising(error))
        with pytest.raises(ending, match=message):
            main.main()
