import json
import shutil
import sys
import zipfile
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from test_speech_models import save_wav2vec2
from tiny_models import save_encoder, tiny

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness import schedule
from multimodal_uselecdeb.harness.registry import REGISTRY
from multimodal_uselecdeb.harness.results import read_results
from multimodal_uselecdeb.harness.saved import RECORD, saved_models
from multimodal_uselecdeb.models.trees import Trees

SAMPLE = {"config": "sample", "seeds": 1, "progress": False}
QUICK = {"epochs": 1, "device": "cpu"}
TEXT, WORDS = QUICK | {"encoder": "ENCODER"}, QUICK | {"embeddings": "ENCODER"}
CONTEXT = TEXT | {"max_length": 32}
CASES = [
    *((name, {}) for name in ("majority", "random", "duration", "timing", "tfidf", "light")),
    ("svm", {"kernel": "linear"}),
    ("svm-audio", {"kernel": "rbf"}),
    ("bilstm", QUICK | {"embeddings": "VECTORS", "trainable": True}),
    ("bilstm", WORDS | {"recipe": "paper"}),
    ("bert", TEXT | {"prediction_precision": "bf16"}),
    ("bert", TEXT | {"recipe": "paper"}),
    ("audio", QUICK | {"without": "chroma", "shuffle_audio": True}),
    ("audio", QUICK | {"recipe": "paper", "precision": "fp32", "filters1": 1, "filters2": 1, "kernel2": 1}),
    ("speech", QUICK | {"speech_encoder": "WAV2VEC2"}),
    ("bilstm-audio", WORDS | {"fusion": "average"}),
    ("bert-audio", TEXT | {"fusion": "cross-attention"}),
    ("context", CONTEXT | {"precision": "bf16"}),
    ("context", CONTEXT | {"members": 2, "pretraining_epochs": 1, "precision": "fp32"}),
]
OWN_MODELS = """
import json, numpy as np, torch

class Network:
    def fit(self, train, validation):
        self.lstm, self.head = torch.nn.LSTM(1, 3), torch.nn.Linear(3, 2)
        self.scale = torch.tensor(0.01, dtype=torch.bfloat16)

    @torch.no_grad()
    def predict_proba(self, inputs):
        lengths = torch.tensor([[[float(len(text))] for text in inputs["text"]]]) * self.scale
        return self.head(self.lstm(lengths)[0][0]).softmax(1).numpy()

class Closure:
    def __init__(self, word: str = "we"):
        self.word = word

    def fit(self, train, validation):
        self.share = float(train.labels.mean())
        self.rule = lambda text: self.share if self.word in text else 0.1

    def predict_proba(self, inputs):
        return [[1 - self.rule(text), self.rule(text)] for text in inputs["text"]]

class Writer(Closure):
    def save_to(self, folder):
        (folder / "share.json").write_text(json.dumps(self.share))

    def load_from(self, folder):
        self.share = json.loads((folder / "share.json").read_text())
        self.rule = lambda text: self.share if self.word in text else 0.1

class Forgetful(Writer):
    def load_from(self, folder):
        self.rule = lambda text: 0.5
"""


@pytest.fixture
def outcomes(monkeypatch):
    """The probabilities of each run, before they are rounded for the result."""
    seen, result_of = [], schedule.result_of

    def spy(outcome, *arguments, **options):
        seen.append(outcome.probabilities)
        return result_of(outcome, *arguments, **options)

    monkeypatch.setattr(schedule, "result_of", spy)
    return seen


@pytest.fixture
def own_models(folder, empty_home, monkeypatch):
    (folder / "own_models.py").write_text(OWN_MODELS)
    monkeypatch.syspath_prepend(folder)
    yield
    sys.modules.pop("own_models", None)


def test_every_baseline_is_among_the_cases():
    assert {name for name, _ in CASES} == set(REGISTRY)


@pytest.mark.parametrize(("name", "settings"), CASES)
def test_a_baseline_predicts_exactly_as_before_from_its_folder_alone(
    name, settings, folder, spoken_home, monkeypatch, outcomes
):
    monkeypatch.setenv("USELECDEB_HOME", str(spoken_home("tts_female")))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "we", "the", "to", "and", "I", "you", ".", ","]
    (folder / "given").mkdir()
    (folder / "given/v.txt").write_text(
        "".join(f"{word} {len(word)} {i / 9}\n" for i, word in enumerate(words))
    )
    makers = {
        "ENCODER": lambda: save_encoder(folder / "given/encoder", words),
        "VECTORS": lambda: "given/v.txt",
        "WAV2VEC2": lambda: save_wav2vec2(folder / "wav2vec2"),
    }
    settings = {key: makers[value]() if value in makers else value for key, value in settings.items()}
    mu.run(name, audio="tts_female", settings=settings, save="first place", **SAMPLE)
    shutil.rmtree("given")
    moved = Path("first place").rename("wörk [2]")

    state = torch.get_rng_state()
    model = mu.load_model(moved)
    assert torch.equal(torch.get_rng_state(), state)
    assert model.classes == ("other", "argument")
    for audio in ("tts_female", None):
        assert np.array_equal(model.predict_proba(mu.load("sample", audio=audio, split="test")), outcomes[0])
    assert {file.suffix for file in moved.rglob("*") if file.is_file()} <= {".json", ".safetensors"}


def test_a_fine_tuned_encoder_is_a_hugging_face_folder(folder):
    given = save_encoder(folder / "given", model=tiny("roberta"))
    mu.run("bert", settings=QUICK | {"encoder": given, "max_length": 32}, save="models", **SAMPLE)
    (saved,) = saved_models("models")
    before, after = (transformers.AutoModel.from_pretrained(each) for each in (given, saved / "encoder"))
    weights = [model.encoder.layer[0].output.dense.weight for model in (before, after)]
    assert 0 < (weights[0] - weights[1]).abs().max() < 1e-3


@given(st.integers(0, 2**31), st.floats(0, 0.5))
def test_stored_trees_give_scikit_learns_digits(seed, missing):
    generator = np.random.default_rng(seed)
    features = generator.normal(size=(200, 3)).round(1)
    labels = features[:, 0] * features[:, 1] > 0
    features[generator.random(features.shape) < [missing, 0, missing]] = np.nan
    boosted = HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=5).fit(features[:100], labels[:100])
    features[-9:, 1] = np.nan
    assert np.array_equal(Trees.of(boosted).decision_function(features), boosted.decision_function(features))


def test_the_forms_of_sentences_agree(folder):
    mu.run(["tfidf", "light", "timing"], save="models", **SAMPLE)
    test = mu.load("sample", split="test")
    texts = list(test["text"])
    tfidf, light, timing = (mu.load_model("models", model=name) for name in ("tfidf", "light", "timing"))
    expected = tfidf.predict_proba(test)
    for form in (texts, test["text"], test.to_pandas()["text"], datasets.Dataset.from_dict({"text": texts})):
        assert np.array_equal(tfidf.predict_proba(form), expected)
    (stored,) = Path("runs").glob("results/asd/sample/tfidf-*/seed-0.parquet")
    assert tfidf.predict(texts) == pq.read_table(stored)["label"].to_pylist()
    assert tfidf.predict_proba([]).shape == (0, 2)

    some = test.select([40, 3, 7]).with_format("numpy")
    assert np.allclose(light.predict_proba(some), light.predict_proba(test)[[40, 3, 7]], rtol=0, atol=1e-12)
    assert np.mean(np.array(light.predict(texts)) == light.predict(test)) > 0.8
    for model, given_, cause in [
        (tfidf, "One sentence.", "list of sentences"),
        (tfidf, mu.load("sample"), "one split"),
        (tfidf, test.to_pandas(), "list of sentences"),
        (tfidf, ["Fine.", None], "Sentence 1 is None"),
        (timing, texts, "reads timing"),
        (timing, test.remove_columns("start"), "no column 'start'"),
        (light, test.map(lambda row: {"text": "Edited."}), "not the corpus's"),
    ]:
        with pytest.raises(mu.UselecdebError, match=cause):
            model.predict_proba(given_)


def test_choosing_among_saved_models(folder):
    mu.run(["tfidf", "random"], task=["asd", "acc"], save="models", **SAMPLE | {"seeds": 2})
    with pytest.raises(mu.UselecdebError, match=r"several models(.*\n){4}"):
        mu.load_model("models")
    model = mu.load_model("models", model="tfidf", task="acc")
    assert (model.seed, model.classes) == (0, ("claim", "premise"))
    assert mu.load_model("models/acc", model="random", seed=1).seed == 1
    assert [mu.load_model(path).seed for path in saved_models("models/asd")] == [0, 1, 0, 1]
    with pytest.raises(mu.UselecdebError, match="Unknown saved task 'claim'"):
        mu.load_model("models", task="claim")
    with pytest.raises(mu.UselecdebError, match="holds no saved model"):
        mu.load_model("runs")


def test_only_what_is_not_saved_whole_is_trained_again(folder, outcomes):
    mu.run("tfidf", **SAMPLE)
    for _ in range(2):
        mu.run("tfidf", save="models", **SAMPLE)
    assert len(outcomes) == 2
    (saved,) = saved_models("models")
    for name, cause in (("state.safetensors", "not the file that was saved"), (RECORD, "is damaged")):
        (saved / name).write_bytes((saved / name).read_bytes()[:-9])
        with pytest.raises(mu.UselecdebError, match=cause):
            mu.load_model("models")
        mu.run("tfidf", save="models", **SAMPLE)
        assert np.array_equal(mu.load_model("models").predict_proba(mu.load("sample")["test"]), outcomes[0])
    (saved / RECORD).write_text(json.dumps(json.loads((saved / RECORD).read_text()) | {"format_version": 2}))
    with pytest.raises(mu.UselecdebError, match="has format 2"):
        mu.load_model("models")


def test_the_last_run_of_an_edited_model_is_the_one_that_loads(folder, outcomes):
    for alpha in (1.0, 50.0):
        mu.run(make_pipeline(CountVectorizer(), MultinomialNB(alpha=alpha)), save="models", **SAMPLE)
    assert len(saved_models("models")) == 2 and not np.array_equal(*outcomes)
    assert np.array_equal(mu.load_model("models").predict_proba(mu.load("sample")["test"]), outcomes[1])


def test_edited_code_is_not_run_unasked_and_undoing_the_edit_brings_its_model_back(cli, python, folder):
    load = "import multimodal_uselecdeb as mu;"
    load += "print(mu.load_model('m', model='own:Writer'{}).predict_proba(['x']))"
    for chance, is_new in (("0.1", True), ("0.25", True), ("0.1", False)):
        (folder / "own.py").write_text(
            OWN_MODELS.replace(", torch", "").replace("0.1", chance).replace("@torch.no_grad()", "")
        )
        if chance == "0.25":
            assert "has changed since" in python("-c", load.format(""), fails=True).stderr
            assert "0.25]" in python("-c", load.format(", trust=True")).stdout
        done = cli(
            "run", "own:Writer", "--set", "word=we?", "--config", "sample", "--seeds", "1", "--save", "m"
        )
        assert ("already done" not in done.stderr) == is_new
    assert "0.1]" in python("-c", load.format("")).stdout


def test_a_class_that_is_gone_is_named(folder, monkeypatch):
    names = {"__name__": "__main__"}
    exec(OWN_MODELS, names)
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["__main__"], "Network", names["Network"], raising=False)
        mu.run(names["Network"], save="models", **SAMPLE)
    with pytest.raises(mu.UselecdebError, match=r"Network.*Define or install it"):
        mu.load_model("models")


def test_a_folder_that_cannot_be_written_is_refused_before_training(folder, outcomes):
    (folder / "models").write_text("a file")
    with pytest.raises(mu.UselecdebError, match="Cannot write models"):
        mu.run("tfidf", save="models", **SAMPLE)
    assert not outcomes


def test_workers_send_their_models_back(cli):
    cli("run", "tfidf", "--config", "sample", "--seeds", "2", "--jobs", "2", "--save", "my models")
    (stored,) = Path("runs").glob("results/asd/sample/tfidf-*/seed-1.parquet")
    found = mu.load_model("my models", seed=1).predict_proba(mu.load("sample", split="test"))
    assert np.array_equal(found[:, 1].astype(np.float16), pq.read_table(stored)["p_argument"])


def test_a_scikit_learn_pipeline_loads_anywhere(folder, empty_home, outcomes):
    mu.run(make_pipeline(CountVectorizer(), MultinomialNB()), save="models", **SAMPLE)
    shutil.rmtree(empty_home / "saved-here")
    assert np.array_equal(mu.load_model("models").predict_proba(mu.load("sample")["test"]), outcomes[0])
    (stored,) = Path("models").rglob("model.skops")
    assert {Path(name).suffix for name in zipfile.ZipFile(stored).namelist()} <= {".json", ".npy", ".bin"}


@pytest.mark.parametrize(("name", "settings"), [("Network", {}), ("Writer", {"word": "the"})])
def test_a_model_with_code_of_its_own_needs_trust_elsewhere(own_models, empty_home, outcomes, name, settings):
    mu.run(f"own_models:{name}", settings=settings, save="models", **SAMPLE)
    test = mu.load("sample", split="test")
    assert np.array_equal(mu.load_model("models").predict_proba(test), outcomes[0])
    shutil.rmtree(empty_home / "saved-here")
    del sys.modules["own_models"]
    with pytest.raises(mu.UselecdebError, match=f"own_models.{name}.*trust=True"):
        mu.load_model("models")
    assert "own_models" not in sys.modules
    assert np.array_equal(mu.load_model("models", trust=True).predict_proba(test), outcomes[0])


@pytest.mark.parametrize(("name", "cause"), [("Closure", "save_to"), ("Forgetful", "predicts otherwise")])
def test_a_model_that_cannot_be_saved_keeps_its_result(own_models, name, cause):
    with pytest.raises(mu.UselecdebError, match=f"(?s)has its result, but cannot be saved.*{cause}"):
        mu.run(f"own_models:{name}", save="models", **SAMPLE)
    assert len(read_results(Path("runs"))) == 1 and Path("runs/leaderboard.json").is_file()
    assert not saved_models("models")


def test_a_split_is_heard_in_its_own_source(folder, spoken_store):
    spoken_store("tts_female")
    settings = QUICK | {"speech_encoder": save_wav2vec2(folder / "wav2vec2")}
    mu.run("speech", audio="tts_female", settings=settings, save="models", **SAMPLE)
    model = mu.load_model("models")
    female, male = (mu.load("sample", audio=voice, split="test[:3]") for voice in ("tts_female", "tts_male"))
    assert male.config_name == "sample-tts_male"
    assert (model.predict_proba(female) != model.predict_proba(male)).all()
