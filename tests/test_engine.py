import contextlib
from unittest import mock

import numpy as np
import pytest
import torch
from tiny_models import ARCHITECTURES, cued_examples, tiny
from torch.nn import functional

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.protocol import Inputs
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.models import engine as engine_module
from multimodal_uselecdeb.models.batches import Sentences
from multimodal_uselecdeb.models.bert import Bert
from multimodal_uselecdeb.models.cpu_dropout import FastDropout
from multimodal_uselecdeb.models.decision import Decision
from multimodal_uselecdeb.models.device import Placement, choose_placement
from multimodal_uselecdeb.models.encoder import EncoderPart, TokenEncoder
from multimodal_uselecdeb.models.engine import Engine, Epoch
from multimodal_uselecdeb.models.fusion import Classifier, Concatenation
from multimodal_uselecdeb.models.graphs import GraphedStep
from multimodal_uselecdeb.models.packing import PackedText
from multimodal_uselecdeb.models.recipe import Recipe, keras_recipe

SENTENCES = [np.random.default_rng(size).integers(2, 50, size).tolist() for size in (30, 3, 17, 8, 1, 12, 5)]
CPU = Placement("cpu", "fp32")


def classifier(architecture="bert", **options):
    part = EncoderPart(TokenEncoder(tiny(architecture, **options), 32), 0.0)
    return Classifier({"text": part}, Concatenation([part]))


def whole_batch(style, pad_token=0):
    return CPU.moved((PackedText(SENTENCES, pad_token, style).layout(np.arange(7)),))


def fitted(encoder_folder, **settings):
    model = Bert(
        **{"encoder": encoder_folder, "epochs": 4, "learning_rate": 3e-3, "batch_size": 16} | settings
    )
    model.fit(cued_examples(200, 0), cued_examples(50, 1))
    return model


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_packed_and_padded_batches_give_the_same_logits_and_gradients(architecture):
    network = classifier(architecture, initializer_range=0.2).eval()
    encoder = network.parts["text"].encoder
    assert encoder.packs == (architecture != "convbert")

    def with_gradients(logits):
        loss = functional.cross_entropy(logits, torch.arange(len(SENTENCES)) % 2)
        return logits, torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)

    batch = whole_batch("tight" if encoder.packs else "padded", encoder.pad_token)
    assert (batch[0].cells.shape[1] < len(SENTENCES)) == encoder.packs
    ours = with_gradients(network(batch))

    tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, SENTENCES)), True, encoder.pad_token)
    mask = tokens != encoder.pad_token
    states = encoder.model(input_ids=tokens, attention_mask=mask.long()).last_hidden_state
    theirs = with_gradients(
        network.head.layers((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_it_learns_and_a_prediction_does_not_depend_on_its_batch(encoder_folder, precision):
    model, test = fitted(encoder_folder, precision=precision), cued_examples(100, 2)
    together = model.predict_proba(test)
    assert (together.argmax(axis=1) == test.labels).mean() > 0.95
    alone = np.concatenate([model.predict_proba(Inputs({"text": [text]}, 1)) for text in test["text"]])
    np.testing.assert_allclose(alone, together, rtol=1e-4)
    assert model.predict_proba(Inputs({"text": []}, 0)).shape == (0, 2)
    assert np.isfinite(model.predict_proba(Inputs({"text": ["", "a " * 5000]}, 2))).all()


def test_the_seed_decides_the_model(encoder_folder):
    first, again, other = (
        fitted(encoder_folder, seed=seed, epochs=1, device="cpu").predict_proba(cued_examples(9, 2))
        for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_the_best_validation_epoch_is_kept(monkeypatch):
    engine, source = Engine(classifier(), CPU), Sentences([PackedText(SENTENCES, 0, "tight")])
    seen, scores = [], iter([0.5, 0.9, 0.7])

    def scripted(log_odds, labels):
        seen.append(log_odds)
        return Decision(len(seen), next(scores))

    monkeypatch.setattr(engine_module, "choose_decision", scripted)
    labels, questions = np.arange(7) % 2, source.questions(4)
    engine.fit(source.even_course(labels), (questions, labels), Recipe(3, 4, 1e-2), seed=0)
    assert not np.allclose(seen[1], seen[2])
    np.testing.assert_array_equal(engine.predict_proba(questions, 7), Decision(2, 0.9).probabilities(seen[1]))


@pytest.mark.parametrize(
    ("losses", "patience", "run", "kept"),
    [
        ([5, 4, 4.5, 3.99995, 4.2, 1], 3, 5, 1),  # a gain under 1e-4 is none
        ([5, 4, 4.5, 4.2, 3, 3.5], 3, 6, 5),  # at the cap the last weights stay
        ([1, 2, 3, 4, 5, 6], 0, 6, 5),
    ],
)
def test_early_stopping_is_keras(monkeypatch, losses, patience, run, kept):
    engine, source = Engine(classifier(), CPU), Sentences([PackedText(SENTENCES, 0, "tight")])
    weights, scripted = [], iter(losses)

    def validated(*_):
        weights.append(engine.network.head.layers.weight.clone())
        return Epoch(0, next(scripted), 0, 0)

    monkeypatch.setattr(engine, "_validated", validated)
    history = engine.fit(
        source.shuffled_course(np.arange(7) % 2), ((), ()), keras_recipe(6, 4, 1e-2, patience), 0
    )
    assert len(history) == run
    assert [torch.equal(each, engine.network.head.layers.weight) for each in weights].index(True) == kept


def test_bf16_training_keeps_steps_too_small_for_bf16():
    """Adam moves a weight by about its rate, which here is under a hundredth of bf16's step at 1."""
    engine = Engine(classifier(), Placement("cpu", "bf16"))
    course = Sentences([PackedText(SENTENCES, 0, "tight")]).even_course(np.arange(7) % 2)
    engine.train(course, Recipe(2, 7, 1e-5, warmup_share=None), seed=0)
    scales = engine.network.parts["text"].encoder.model.embeddings.LayerNorm.weight
    assert scales.dtype == torch.float32
    assert (scales - 1).abs().max().item() == pytest.approx(2e-5, rel=0.05)


def test_a_step_is_torchs_clipping_and_adamw():
    ours, theirs = (
        classifier(hidden_dropout_prob=0, attention_probs_dropout_prob=0).train() for _ in range(2)
    )
    course = Sentences([PackedText(SENTENCES, 0, "tight")]).even_course(np.arange(7) % 2)
    # With a large epsilon, Adam's step depends on the gradients' scale.
    recipe = Recipe(3, 7, 0.1, warmup_share=None, weight_decay=0, max_grad_norm=0.01, epsilon=1e-3)
    Engine(ours, CPU).train(course, recipe, seed=0)
    optimizer = torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-3)
    for _ in range(3):
        functional.cross_entropy(theirs(whole_batch("tight")), torch.arange(7) % 2).backward()
        assert torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.01) > 0.02
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-3)


def test_running_out_of_gpu_memory_names_the_setting(encoder_folder, monkeypatch, tmp_path):
    monkeypatch.setattr(Classifier, "forward", mock.Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(mu.UselecdebError, match=r"GPU ran out.*`batch_size`"):
        mu.run("bert", config="sample", seeds=1, out=tmp_path, settings={"encoder": encoder_folder})


def test_bert_runs_in_the_harness_with_resolved_settings(encoder_folder, tmp_path):
    mu.run(
        "bert", config="sample", seeds=1, out=tmp_path, settings={"encoder": encoder_folder, "epochs": "1"}
    )
    (result,) = read_results(tmp_path)
    settings = result.experiment.settings
    assert Placement(settings["device"], settings["precision"]) == choose_placement()
    assert (settings["epochs"], len(result.details["epochs"]), result.details["packed"]) == (1, 1, True)
    assert list(result.experiment.files) == ["encoder"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": "nobody/nothing"}, "Cannot load the encoder"),
        ({"max_length": 513}, "at most 512 tokens"),
        ({"learning_rate": 1e30}, "diverged"),
        ({"batch_size": "0"}, "greater than 0"),
        ({"device": "tpu"}, "'cpu' or 'cuda'"),
    ],
)
def test_bad_settings_are_named(encoder_folder, tmp_path, settings, message):
    with pytest.raises(mu.UselecdebError, match=message):
        mu.run("bert", config="sample", out=tmp_path, settings={"encoder": encoder_folder} | settings)


def test_an_encoder_saved_without_its_tokenizer_is_refused(tmp_path):
    tiny("bert").save_pretrained(tmp_path)
    with pytest.raises(mu.UselecdebError, match="tokenizer"):
        fitted(str(tmp_path))


def test_fast_dropout_drops_its_share_and_keeps_the_mean():
    values = torch.ones(401, 499, requires_grad=True)
    with FastDropout():
        dropped, again = (torch.nn.Dropout(0.1)(values) for _ in range(2))
        assert torch.nn.Dropout(0.1).eval()(values) is values
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert not torch.equal(dropped, again)
    torch.testing.assert_close(torch.autograd.grad(dropped.sum(), values)[0], dropped)


def test_fast_attention_is_torchs_but_for_the_draws(monkeypatch):
    shares = []
    monkeypatch.setattr(FastDropout, "_dropout", lambda self, values, share: shares.append(share) or values)
    network = classifier(initializer_range=0.2, attention_probs_dropout_prob=0.3)
    layout = whole_batch("tight")
    with FastDropout():
        found = network.train()(layout)
    assert shares == [0.1, 0.3, 0.1, 0.1, 0.3, 0.1, 0.1]
    torch.testing.assert_close(found, network.eval()(layout))


def test_graphed_steps_apply_each_batch_once_on_a_stand_in_for_cuda(monkeypatch):
    applied, capturing, graphs = [], [], []

    def step(batch):
        if capturing:  # a capture records the work and does not do it
            capturing[0].replay = lambda: applied.append(batch.tolist())
        else:
            applied.append(batch.tolist())

    @contextlib.contextmanager
    def capture(graph, **options):
        graphs.append(graph)
        capturing.append(graph)
        yield
        capturing.clear()

    monkeypatch.setattr(torch, "cuda", mock.MagicMock(graph=capture, CUDAGraph=mock.Mock))
    batches = [[1], [2], [3, 3], [4], [5, 5], [6], [7, 7]]
    graphed = GraphedStep(step, CPU)
    for batch in batches:
        graphed(np.array(batch))
    assert (applied, len(graphs)) == (batches, 2)
