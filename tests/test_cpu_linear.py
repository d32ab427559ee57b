"""The faster dense layers give what torch's own do."""

from contextlib import nullcontext

import pytest
import torch
from tiny_models import tiny

from multimodal_uselecdeb.audio.cpu_linear import fast_linear
from multimodal_uselecdeb.models.encoder import TokenEncoder

CPU = torch.device("cpu")


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 7), (2, 3, 4)])
def test_any_input_gives_torchs_values(dtype, bias, shape):
    torch.manual_seed(0)
    layer = torch.nn.Linear(24, 10, bias, dtype=dtype)
    layer.weight.data = layer.weight.data.T.contiguous().T
    strided = torch.randn(24, *shape, dtype=dtype).movedim(0, -1)
    for values in (strided, strided.contiguous()):
        with torch.no_grad():
            with fast_linear(CPU):
                found = layer(values)
            torch.testing.assert_close(found, layer(values))


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs x86")
@pytest.mark.parametrize(
    ("trains", "casts", "is_used"), [(False, False, True), (True, False, False), (False, True, False)]
)
def test_an_encoder_uses_them_only_without_gradients_and_autocast(monkeypatch, trains, casts, is_used):
    encoder, calls, kernel = TokenEncoder(tiny("bert"), 16), [], torch.ops.mkldnn._linear_pointwise
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", lambda *each: calls.append(1) or kernel(*each))
    with torch.set_grad_enabled(trains), torch.autocast("cpu") if casts else nullcontext():
        encoder(torch.ones(3, 2, 8, dtype=torch.long))
    assert bool(calls) == is_used
