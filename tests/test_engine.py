import contextlib
from unittest import mock

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.protocol import Examples, Inputs
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.models import engine as engine_module
from multimodal_uselecdeb.models.bert import Bert
from multimodal_uselecdeb.models.cpu_dropout import FastDropout
from multimodal_uselecdeb.models.decision import Decision
from multimodal_uselecdeb.models.device import Placement, choose_placement
from multimodal_uselecdeb.models.encoder import SentenceClassifier, SentenceEncoder
from multimodal_uselecdeb.models.engine import Engine, Recipe, Update
from multimodal_uselecdeb.models.graphs import GraphedStep
from multimodal_uselecdeb.models.packing import PackedText

SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": {"intermediate_size": 64},
    "roberta": {"intermediate_size": 64},
    "distilbert": {"hidden_dim": 64},
    "electra": {"intermediate_size": 64, "embedding_size": 16},
    "modernbert": {"intermediate_size": 64, "local_attention": 8, "pad_token_id": 0},
    "convbert": {"intermediate_size": 64, "embedding_size": 32},  # its convolutions would cross sentences
}
SENTENCES = [np.random.default_rng(size).integers(2, 50, size).tolist() for size in (30, 3, 17, 8, 1, 12, 5)]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "must", "thanks", *"abcdefgh"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def tiny(architecture, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        architecture, **SIZES, **ARCHITECTURES[architecture], **options
    )
    return transformers.AutoModel.from_config(config)


def classifier(architecture="bert", **options):
    return SentenceClassifier(SentenceEncoder(tiny(architecture, **options), 32), 2, 0.0)


@pytest.fixture(scope="module")
def encoder_folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("encoder")
    words = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: i for i, word in enumerate(WORDS)}, "[UNK]")
    )
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing("[CLS] $A", special_tokens=[("[CLS]", 2)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]").save_pretrained(path)
    tiny("bert").save_pretrained(path)
    return str(path)


def cued_examples(size, seed):
    """Random letters with one word that gives away the class."""
    generator = np.random.default_rng(seed)
    labels = generator.integers(0, 2, size)
    texts = [
        " ".join(
            generator.permutation([*generator.choice(WORDS[5:], generator.integers(1, 12)), WORDS[4 - label]])
        )
        for label in labels
    ]
    return Examples({"text": texts}, size, labels, ("other", "argument"))


def fitted(encoder_folder, **settings):
    model = Bert(
        **{"encoder": encoder_folder, "epochs": 4, "learning_rate": 3e-3, "batch_size": 16} | settings
    )
    model.fit(cued_examples(200, 0), cued_examples(50, 1))
    return model


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_packed_and_padded_batches_give_the_same_logits_and_gradients(architecture):
    network = classifier(architecture, initializer_range=0.2).eval()
    encoder = network.encoder
    assert encoder.packs == (architecture != "convbert")

    def with_gradients(logits):
        loss = functional.cross_entropy(logits, torch.arange(len(SENTENCES)) % 2)
        return logits, torch.autograd.grad(loss, list(network.parameters()), materialize_grads=True)

    layout = PackedText(SENTENCES, encoder.pad_token, "tight" if encoder.packs else "padded").layout(
        np.arange(7)
    )
    assert (layout.shape[1] < len(SENTENCES)) == encoder.packs
    ours = with_gradients(network(torch.from_numpy(layout), len(SENTENCES)))

    tokens = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, SENTENCES)), True, encoder.pad_token)
    mask = tokens != encoder.pad_token
    states = encoder.encoder(input_ids=tokens, attention_mask=mask.long()).last_hidden_state
    theirs = with_gradients(network.head((states * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)))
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
    engine, source = Engine(classifier(), Placement("cpu", "fp32")), PackedText(SENTENCES, 0, "tight")
    seen, scores = [], iter([0.5, 0.9, 0.7])

    def scripted(log_odds, labels):
        seen.append(log_odds)
        return Decision(len(seen), next(scores))

    monkeypatch.setattr(engine_module, "choose_decision", scripted)
    data = (source, np.arange(7) % 2)
    engine.fit(data, data, Recipe(3, 4, 1e-2), seed=0)
    assert not np.allclose(seen[1], seen[2])
    np.testing.assert_array_equal(engine.predict_proba(source), Decision(2, 0.9).probabilities(seen[1]))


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
    layout = torch.from_numpy(PackedText(SENTENCES, 0, "tight").layout(np.arange(7)))
    with FastDropout():
        found = network.train()(layout, 7)
    assert shares == [0.1, 0.3, 0.1, 0.1, 0.3, 0.1, 0.1]
    torch.testing.assert_close(found, network.eval()(layout, 7))


@pytest.mark.parametrize("architecture", [name for name in ARCHITECTURES if name != "convbert"])
def test_a_step_has_nothing_that_a_cuda_graph_forbids(architecture):
    """No value may come to the host or from it. This much can be checked with no GPU."""
    calls = set()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            calls.add(func.overloadpacket.__name__)
            return func(*args, **(kwargs or {}))

    class MoveRecorder(torch.overrides.TorchFunctionMode):
        """On a CPU these calls move nothing, so they never reach the dispatcher."""

        def __torch_function__(self, func, types, args=(), kwargs=None):
            calls.add(func.__name__)
            return func(*args, **(kwargs or {}))

    with mock.patch.object(engine_module, "FastDropout", contextlib.nullcontext):
        update = Update(classifier(architecture).train(), Placement("cpu", "bf16"), Recipe(1, 8, 1e-3))
    batch = torch.from_numpy(PackedText(SENTENCES, 0, "steady").layout(np.arange(7))), torch.arange(7) % 2
    update(*batch)
    with Recorder(), MoveRecorder():
        update(*batch)
    assert {"_fused_adamw_", "linear"} <= calls
    assert not calls & {"cpu", "tolist", "numpy", "item"}
    assert not calls & {
        "_local_scalar_dense",
        "is_nonzero",
        "equal",
        "nonzero",
        "masked_select",
        "lift_fresh",
    }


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
    graphed = GraphedStep(step)
    for batch in batches:
        graphed(torch.tensor(batch))
    assert (applied, len(graphs)) == (batches, 2)


@needs_gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 5e-2)])
def test_graphs_train_as_eager_steps_do(precision, tolerance):
    generator = np.random.default_rng(0)
    sentences = [generator.integers(2, 50, generator.integers(2, 32)).tolist() for _ in range(100)]
    source, labels = PackedText(sentences, 0, "steady"), np.array([tokens[0] % 2 for tokens in sentences])

    def losses(capturable):
        network = classifier(hidden_dropout_prob=0, attention_probs_dropout_prob=0)
        engine = Engine(network, Placement("cuda", precision), capturable=capturable)
        return list(engine.train(source, labels, Recipe(6, 8, 2e-3), seed=0))

    graphed = losses(True)
    assert graphed[-1] < 0.9 * graphed[0]
    assert graphed == pytest.approx(losses(False), abs=tolerance)
