"""The models that read context and annotations, and saved ones, on a user's table."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import transformers
from own_tables import example_rows, write

import multimodal_uselecdeb as mu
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
