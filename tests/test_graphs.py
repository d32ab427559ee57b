"""Every network's step must be fit for a CUDA graph. With a GPU, graphed training is compared with eager."""

import contextlib
from functools import partial

import numpy as np
import pytest
import torch
import transformers
from test_context import cued_by_neighbours
from tiny_models import ARCHITECTURES, cued_examples, needs_gpu, save_encoder, tiny
from torch.utils._python_dispatch import TorchDispatchMode

from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.models import fusion, keras_layers, recurrent, update
from multimodal_uselecdeb.models.network import Network

MODELS = [
    *(("bert", {"architecture": name}) for name in ARCHITECTURES if name != "convbert"),
    ("bert-audio", {"fusion": "cross-attention"}),
    ("bilstm-audio", {"fusion": "average", "trainable": True}),
    ("bert-audio", {"recipe": "paper", "audio_units": 8}),
    ("bilstm-audio", {"recipe": "paper"}),
    ("bilstm", {"trainable": True, "batch_size": 512}),  # enough tokens for the other embedding kernel
    ("context", {"pretraining_epochs": 1, "max_length": 64}),
]
_FORBIDDEN = {"cpu", "tolist", "numpy", "item", "_local_scalar_dense", "is_nonzero", "equal", "nonzero"}


@pytest.fixture
def fit(encoder_folder, tmp_path):
    def trained(name, settings, size, **more):
        folder = encoder_folder
        if "architecture" in settings:
            folder = save_encoder(tmp_path, model=tiny(settings["architecture"], transformers.AutoModel))
        defaults = {"encoder": folder, "embeddings": folder, "batch_size": 8}
        model = find_model(name).with_settings(defaults | settings | more).create(0)
        examples = cued_by_neighbours(8 * size, 0) if name == "context" else cued_examples(size, 0)
        model.fit(examples, examples)
        return model.predict_proba(examples)

    return trained


@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_a_step_has_nothing_that_a_cuda_graph_forbids(fit, monkeypatch, name, settings):
    """No value may come to the host or from it. This much can be checked with no GPU."""
    calls, step, warm = set(), update.Update.__call__, set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            calls.add(func.overloadpacket.__name__)
            return func(*args, **(kwargs or {}))

    class MoveRecorder(torch.overrides.TorchFunctionMode):
        """On a CPU these calls move nothing, so they never reach the dispatcher."""

        def __torch_function__(self, func, types, args=(), kwargs=None):
            calls.add(func.__name__)
            return func(*args, **(kwargs or {}))

    def recorded(self, lesson):
        with contextlib.ExitStack() as stack:
            for recorder in (Recorder(), MoveRecorder()) if self in warm else ():
                stack.enter_context(recorder)
            step(self, lesson)
        warm.add(self)

    monkeypatch.setattr(update, "FastDropout", contextlib.nullcontext)
    monkeypatch.setattr(recurrent, "in_bands", lambda encode, batch: encode(batch))
    monkeypatch.setattr(update.Update, "__call__", recorded)
    fit(name, settings, 4, epochs=2, device="cpu", precision="bf16")
    assert {"_fused_adamw_", "linear"} <= calls
    assert not calls & {*_FORBIDDEN, "masked_select", "lift_fresh"}


@needs_gpu
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(("name", "settings"), MODELS)
def test_graphs_and_streams_train_as_eager_steps_do(fit, monkeypatch, name, settings, precision):
    """With the same seed, even the dropout masks are the same."""
    train = partial(
        fit,
        name,
        settings,
        8 * settings.get("batch_size", 8) - 3,
        epochs=3,
        learning_rate=1e-3,
        device="cuda",
        precision=precision,
    )
    graphed = train()
    # The embedding's kernel for many tokens sums its gradient in no fixed order.
    np.testing.assert_allclose(train(), graphed, rtol=0, atol=1e-5 if "batch_size" in settings else 0)
    monkeypatch.setattr(Network, "capturable", False)
    for module in (fusion, keras_layers):
        monkeypatch.setattr(module, "side_by_side", lambda first, second, *_: (second(), first())[::-1])
    np.testing.assert_allclose(train(), graphed, atol=1e-3)
    assert not np.allclose(train(learning_rate=1e-9), graphed, atol=1e-3)
