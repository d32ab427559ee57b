"""The models that read context and annotations, and saved ones, on a user's table."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import transformers
from own_tables import example_rows, write

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.analysis.choosing import choose_models
from multimodal_uselecdeb.analysis.passage import Passage
from multimodal_uselecdeb.audio.alignment.transcript import Sentence
from multimodal_uselecdeb.harness.protocol import Transcript
from multimodal_uselecdeb.models.batches import NO_TARGET
from multimodal_uselecdeb.models.windows import Annotation, Debate, lay_out

TABLES = {
    "components": example_rows(),
    "lone arguments": example_rows("text", "label", claim="argument", premise="argument"),
    "claims": example_rows(premise="other"),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("model", ["light", "context"])
def test_a_saved_model_predicts_a_loaded_split_as_its_run_did(folder, encoder_folder, model, table):
    quick = {"encoder": str(encoder_folder), "max_length": 32, "epochs": 1, "device": "cpu"}
    path, settings = write("t.csv", TABLES[table]), quick if model == "context" else {}
    (entry,) = mu.run(model, config=path, seeds=1, settings=settings, save="saved", progress=False)
    stored = pq.read_table(folder / "runs" / entry.results / "seed-0.parquet")[2].to_numpy()
    chances = mu.load_model("saved", config=path).predict_proba(mu.load(path, split="test"))[:, 1]
    assert np.array_equal(chances.astype(np.float16), stored)
    assert chances.min() < chances.max()


def test_a_sentence_without_spans_teaches_nothing_about_its_tokens(encoder_folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder_folder)
    whole = Transcript(("a b",), (None,), (None,), (None,), (0.0,), (1.0,))
    debate = Debate(whole, tokenizer, 32, {0: Annotation("argument", None)})
    assert set(lay_out(list(debate.windows(1)), 0).token_targets.ravel()) == {NO_TARGET}
    assert debate.targets(np.array([0])) == [1]


def test_a_model_of_another_corpus_predicts_a_table_that_has_what_it_reads(folder):
    mu.run(["light", "timing"], config="sample", seeds=1, save="saved", progress=False)
    test = mu.load(write("t.csv", example_rows()), split="test")
    assert set(mu.load_model("saved", model="light").predict(test)) == {"other", "argument"}
    with pytest.raises(mu.UselecdebError, match="the table has no `start` and `end`"):
        mu.load_model("saved", model="timing").predict(test)


def test_timing_needs_no_pauses(folder):
    rows = [{"text": f"Word {row}.", "label": ("other", "argument")[row % 2]} for row in range(400)]
    timed = [row | {"start": 9 * at, "end": 9 * at + 1 + 4 * (at % 2)} for at, row in enumerate(rows)]
    (entry,) = mu.run("timing", config=write("t.csv", timed), seeds=1, progress=False)
    assert entry.macro_f1.mean == 1


def test_a_model_is_never_shown_what_its_table_lacked(folder):
    write("lone.csv", example_rows("text", "label"))
    write("plain.csv", example_rows("text", "label", "document"))
    mu.run("light", config=["lone.csv", "plain.csv"], task=["asd", "acc"], seeds=1, save="m", progress=False)
    test = mu.load("lone.csv", split="test")
    lone = mu.load_model("m", config="lone.csv", task="asd")
    assert np.array_equal(lone.predict_proba(list(test["text"])), lone.predict_proba(test))

    models = [mu.load_model("m", config="plain.csv", task=task) for task in ("asd", "acc")]
    texts = list(test["text"])
    timed = [(3.0 * row, 3.0 * row + 1 + row % 2) for row in range(len(texts))]
    label = choose_models(models)
    bare = label(Passage([Sentence(text) for text in texts], [None] * len(texts)))
    full = label(Passage([Sentence(text, "AB"[row // 3 % 2]) for row, text in enumerate(texts)], timed))
    assert np.array_equal(bare, full)


def test_a_table_that_is_nearly_sorted_by_label_gives_no_context(folder):
    rows = [row for row in example_rows() if row["label"]]
    rows = [*sorted(rows[1:], key=lambda row: row["label"]), rows[0] | {"label": "claim"}]
    with pytest.raises(mu.UselecdebError, match="sorted by label"):
        mu.run("light", config=write("t.csv", rows), seeds=1)


def test_a_name_is_not_taken_for_an_empty_cell(folder):
    rows = [row | {"speaker": ("Nat", "NaT")[at % 2]} for at, row in enumerate(example_rows())]
    assert set(mu.load(write("t.csv", rows), split="train")["speaker"]) == {"Nat", None}


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: mu.load(mu.load("sample", split="test").to_pandas()), "not a DataFrame"),
        (lambda: mu.run("tfidf", config=mu.load("sample", split="test").to_pandas()), "not a DataFrame"),
        (lambda: mu.run("tfidf", config="sample", save=True), "folder for the models"),
        (lambda: mu.analyze(["We must."]), "paths of files"),
        (lambda: mu.analyze("We must. " * 99), "no file"),
        (lambda: mu.analyze("t.txt", split="line"), "Did you mean 'lines'"),
        (lambda: mu.analyze("t.txt", model=3), "Give a model as"),
        (lambda: mu.analyze("t.docx"), "Save the transcript as UTF-8 text"),
    ],
)
def test_a_natural_mistake_is_named(folder, call, cause):
    (folder / "t.txt").write_text("We must.")
    (folder / "t.docx").write_bytes(b"PK\x03\x04")
    with pytest.raises(mu.UselecdebError, match=cause):
        call()
