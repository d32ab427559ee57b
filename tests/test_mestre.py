import gc
import weakref
import zipfile

import numpy as np
import pytest
import torch
import transformers
from tiny_models import WORDS, cued_examples, save_encoder, tiny
from torch import nn

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.protocol import Examples, Inputs
from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.models import word_vectors
from multimodal_uselecdeb.models.device import Placement
from multimodal_uselecdeb.models.keras_layers import FewChannelBatchNorm2d, FewChannelConv2d
from multimodal_uselecdeb.models.recurrent import MaskedBiLstm
from multimodal_uselecdeb.models.word_vectors import WordVectors
from multimodal_uselecdeb.models.words import Vocabulary, WordTable, lexicon_of

CPU = Placement("cpu", "fp32")
GLOVE_TEXT = 'the 0.5 -1 2e-3\n" 1 2 3\n3.5 4 5 6\nnan 7 8 9\nnaïve 0 0 1\n'


@pytest.fixture(scope="module")
def glove(tmp_path_factory):
    path = tmp_path_factory.mktemp("glove") / "glove.6B.200d.txt"
    vectors = np.random.default_rng(0).normal(0, 0.4, (len(WORDS), 200))
    path.write_text("".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(WORDS, vectors, strict=True)))
    return str(path)


@pytest.fixture
def make(glove, encoder_folder):
    def create(name, seed=0, **settings):
        defaults = {"embeddings": glove, "encoder": encoder_folder, "device": "cpu", "precision": "fp32"}
        return find_model(name).with_settings(defaults | settings).create(seed)

    return create


@pytest.fixture(scope="module")
def bert_base(tmp_path_factory):
    """BERT-base's shape with one layer. The other eleven are added by their count."""
    model = transformers.BertModel(transformers.BertConfig(num_hidden_layers=1)).half()
    return save_encoder(tmp_path_factory.mktemp("base"), model=model)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("bilstm", 2_802_074),
        ("bert", 109_679_619),
        ("audio", 5_362_110),
        ("bilstm-audio", 7_928_618),
        ("bert-audio", 119_978_775),
    ],
)
def test_the_paper_recipes_have_table_a1s_parameter_counts(make, bert_base, name, count):
    model = make(name, recipe="paper", encoder=bert_base)
    # With the padding, the paper's 13,311 rows.
    texts = [" ".join(f"w{index}" for index in range(first, 13_310, 2)) for first in range(2)]
    model.prepare(Examples(cued_examples(2, 0).columns | {"text": texts}, 2, np.arange(2), ("a", "b")))
    state = model.engine.network.state_dict()
    # Keras has one LSTM bias, and counts the running statistics but not their steps.
    found = sum(each.numel() for key, each in state.items() if "bias_hh" not in key and "tracked" not in key)
    if name.startswith("bert"):
        # TF Hub's BERT has one variable more than the weights.
        found += 11 * sum(each.numel() for key, each in state.items() if ".layer.0." in key) + 1
    assert found == count


def test_the_paper_audio_network_starts_as_the_authors_did(make):
    model = make("audio", recipe="paper")
    model.prepare(cued_examples(2, 0))
    network = model.engine.network
    assert sum(weight.numel() for weight in network.parameters()) == 5_362_158
    # The L2 term of Glorot's weights. The first loss in the authors' logs is 53.6.
    assert network.penalty().item() == pytest.approx(0.5 * 2 * 45 * 64 * 2 / (45 + 64), rel=0.04)


@pytest.mark.parametrize("name", ["bilstm", "bert", "audio", "bilstm-audio", "bert-audio"])
def test_the_paper_recipes_use_no_threshold_and_count_the_penalty(make, name):
    settings = {"audio_units": 4} if "audio" in name else {}
    model, examples = make(name, recipe="paper", epochs=1, **settings), cued_examples(5, 0)
    model.fit(examples, examples)
    (epoch,) = model.details["epochs"]
    right = model.predict_proba(examples)[np.arange(5), examples.labels]
    penalty = float(torch.as_tensor(model.engine.network.penalty()).detach())
    assert (penalty > 0) == ("audio" in name)
    assert epoch["validation_loss"] == pytest.approx(penalty - np.log(right).mean(), rel=1e-4)
    assert (model.details["recipe"]["warmup_share"], epoch["threshold"]) == (None, 0)


SMALL = {"filters": 8, "audio_units": 4, "text_units": 8, "learning_rate": 1e-2, "audio_learning_rate": 1e-2}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("bilstm", {}),
        ("bilstm", {"trainable": True}),
        ("audio", {}),
        ("bilstm-audio", {"fusion": "average"}),
        ("bilstm-audio", {"fusion": "cross-attention"}),
        ("bert-audio", {}),
        ("bert-audio", {"fusion": "cross-attention", "learning_rate": 2e-3}),
    ],
)
def test_the_tuned_recipes_learn_and_padding_reaches_no_prediction(make, name, settings):
    model, test = make(name, epochs=5, batch_size=16, **SMALL | settings), cued_examples(40, 2)
    model.fit(cued_examples(160, 0), cued_examples(40, 1))
    together = model.predict_proba(test)
    assert (together.argmax(axis=1) == test.labels).mean() > 0.9
    alone = [
        model.predict_proba(Inputs({key: column[row : row + 1] for key, column in test.columns.items()}, 1))
        for row in range(len(test))
    ]
    np.testing.assert_allclose(np.concatenate(alone), together, atol=1e-4)
    odd = {
        "text": ["", "unseen words " * 900],
        "audio_features": [np.zeros((n, 45), "f4") for n in (1, 5000)],
    }
    assert np.isfinite(model.predict_proba(Inputs(odd, 2))).all()


@pytest.mark.parametrize(
    ("settings", "learns"),
    [({"without": "chroma"}, True), ({"without": "mfcc"}, False), ({"shuffle_audio": True}, False)],
)
def test_ablation_and_shuffling_take_away_what_they_name(make, settings, learns):
    model, test = make("audio", epochs=4, batch_size=16, **SMALL | settings), cued_examples(200, 2)
    model.fit(cued_examples(160, 0), cued_examples(40, 1))
    accuracy = (model.predict_proba(test).argmax(axis=1) == test.labels).mean()
    assert accuracy > 0.9 if learns else accuracy < 0.65


def test_a_finished_model_gives_its_memory_back_at_once(make):
    model, examples = make("bert-audio", epochs=1, **SMALL), cued_examples(5, 0)
    model.fit(examples, examples)
    network = weakref.ref(model.engine.network)
    gc.disable()
    try:
        del model
        assert network() is None
    finally:
        gc.enable()


def test_the_masked_bilstm_is_torchs_on_packed_sequences():
    ours, theirs = MaskedBiLstm(3, 4), nn.LSTM(3, 4, batch_first=True, bidirectional=True)
    reverse = {f"{name}_reverse": weight for name, weight in ours.backwards.state_dict().items()}
    theirs.load_state_dict(ours.forwards.state_dict() | reverse)
    inputs, lengths = torch.randn(3, 6, 3), torch.tensor([6, 4, 1])
    mask = torch.arange(6) < lengths[:, None]
    packed = theirs(nn.utils.rnn.pack_padded_sequence(inputs, lengths, batch_first=True))[0]
    torch.testing.assert_close(
        ours(inputs, mask)[mask], nn.utils.rnn.pad_packed_sequence(packed, True)[0][mask]
    )


def test_the_gpu_forms_of_the_papers_layers_equal_torchs():
    convolution, values = FewChannelConv2d(3, 4, 5), torch.randn(2, 3, 11, 17)
    torch.testing.assert_close(convolution.banded(values), convolution(values))
    ours, theirs = FewChannelBatchNorm2d(3), nn.BatchNorm2d(3)
    for training in (True, True, False):
        torch.testing.assert_close(
            ours.train(training).written_out(values + 3), theirs.train(training)(values + 3)
        )


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("audio", {"pool1": 4}, "tuned recipe of this model has no setting 'pool1'"),
        ("bert-audio", {"recipe": "paper", "fusion": "average"}, "no setting 'fusion'"),
        ("audio", {"without": "pitch"}, "'mfcc'"),
        ("audio", {"recipe": "paper", "kernel1": 30, "kernel2": 30}, "more than the 45 audio features"),
        ("audio", {"recipe": "paper", "batch_size": 1}, "at least 2"),
        ("speech", {"without": "mfcc"}, "speech encoder lacks"),
        ("bilstm", {"embeddings": "glove.6B.50d.txt"}, "no file of word vectors"),
        ("bilstm", {"embeddings": "glove"}, "Set `embeddings` to your copy"),
    ],
)
def test_settings_with_no_meaning_are_refused(make, name, settings, message):
    with pytest.raises(mu.UselecdebError, match=message):
        make(name, **settings).prepare(cued_examples(2, 0))


def test_the_paper_recipe_needs_a_trained_pooler(make, tmp_path):
    folder = save_encoder(tmp_path, model=tiny("bert", transformers.AutoModelForMaskedLM))
    with pytest.raises(mu.UselecdebError, match="pooled output"):
        make("bert", recipe="paper", encoder=folder).prepare(cued_examples(2, 0))


def test_the_search_space_is_table_a1s(make):
    assert len(make("bilstm-audio", recipe="paper").search_space) == 16
    assert set(make("bert").search_space) == {"learning_rate", "batch_size", "trainable", "text_dropout"}


@pytest.mark.parametrize("form", ["plain", "windows", "phrases", "archive", "hub"])
def test_glove_loads_as_it_is_distributed_and_saved(tmp_path, monkeypatch, form):
    path = tmp_path / "vectors"
    text = {"windows": "\ufeff" + GLOVE_TEXT.replace("\n", "\r\n"), "phrases": GLOVE_TEXT + ". . . 1 1 1\n\n"}
    path.write_bytes(text.get(form, GLOVE_TEXT).encode())
    if form in ("archive", "hub"):
        with zipfile.ZipFile(path := tmp_path / "glove.6B.zip", "w") as archive:
            archive.writestr("glove.6B.50d.txt", "the 1 1\n")
            archive.writestr("glove.6B.200d.txt", GLOVE_TEXT)
        files = {("stanfordnlp/glove", "glove.6B.zip"): path}
        monkeypatch.setattr(word_vectors.huggingface_hub, "hf_hub_download", lambda *name: files[name])
    vectors = WordVectors("glove" if form == "hub" else str(path))
    found = vectors.open()(["3.5", "the", "absent", '"', "nan", "naïve"])
    np.testing.assert_allclose(
        found, [[4, 5, 6], [0.5, -1, 0.002], [np.nan] * 3, [1, 2, 3], [7, 8, 9], [0, 0, 1]]
    )
    assert (vectors.notice is None) == (form in ("archive", "hub"))


def test_a_broken_download_of_glove_and_a_damaged_archive_are_named(tmp_path, monkeypatch):
    def break_off(*name):
        raise RuntimeError("the connection was closed")

    monkeypatch.setattr(word_vectors.huggingface_hub, "hf_hub_download", break_off)
    with pytest.raises(mu.UselecdebError, match=r"Cannot get GloVe.*was closed"):
        WordVectors("glove")
    with zipfile.ZipFile(path := tmp_path / "glove.6B.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("glove.6B.200d.txt", GLOVE_TEXT)
    content = path.read_bytes()
    path.write_bytes(content[:47] + b"\xff" * 4 + content[51:])
    with pytest.raises(mu.UselecdebError, match="is damaged"):
        WordVectors(str(path)).open()


@pytest.mark.parametrize(
    "text", ["", "2 3\nthe 1 2 3\n", "the 1 2 3\ncut 1\n", "the 1 x 3\n", "the 1 2 3\nof 1  3\n"]
)
def test_a_file_in_another_format_is_refused(tmp_path, text):
    (path := tmp_path / "vectors.txt").write_text(text)
    with pytest.raises(mu.UselecdebError, match="not in GloVe's format"):
        WordVectors(str(path)).open()


def test_a_word_that_training_lacks_keeps_its_pretrained_vector(tmp_path):
    (path := tmp_path / "vectors.txt").write_text(GLOVE_TEXT, encoding="utf-8")
    vocabulary = Vocabulary(
        lexicon_of(["The cost, uh, is high"], as_in_paper=False),
        WordVectors(str(path)).open(),
        as_in_paper=False,
    )
    words = CPU.moved(vocabulary.feed(["(APPLAUSE) THE 3.5 blorp"], CPU).layout(np.arange(1)))
    vectors, _ = WordTable(vocabulary.vectors, trainable=False)(words).padded()
    np.testing.assert_allclose(vectors[0], [[0.5, -1, 0.002], [4, 5, 6], [0, 0, 0]])


def test_a_substitute_for_glove_is_named_in_the_result(encoder_folder, tmp_path):
    settings = {"embeddings": encoder_folder, "epochs": 1, "text_units": 4}
    mu.run("bilstm", config="sample", seeds=1, out=tmp_path, settings=settings)
    (result,) = read_results(tmp_path)
    assert encoder_folder in result.experiment.model
    assert "substitute for GloVe" in result.experiment.settings["notice"]
