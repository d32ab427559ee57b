import functools
import shutil
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from sklearn.metrics import f1_score

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus.card import render_card
from multimodal_uselecdeb.corpus.configs import BASE_CONFIGS, CONFIGS
from multimodal_uselecdeb.corpus.store import open_corpus, split_hash
from multimodal_uselecdeb.harness.data import read_splits
from multimodal_uselecdeb.harness.results import predictions_path, read_result
from multimodal_uselecdeb.harness.tasks import TASKS
from multimodal_uselecdeb.storage import digest

pytestmark = pytest.mark.usefixtures("real_sources")
ROOT = Path(__file__).parents[1]

# A change here makes a new dataset version, and every committed result has to be run again.
DATA_HASHES = {"us": "589ab6c1a9401a33", "uk": "6222978d9321b6eb", "sample": "09d3189a93e52d2d"}
SPLIT_HASHES = {
    "full": "ef53513afdd49bbe",
    "full_50": "e146a8d32584ade4",
    "full_20": "46457f15f5ecdbb7",
    "full_10": "9db122509d060df7",
    "balanced": "eba9765f47288d4b",
    "balanced_50": "b81c0c49d7000a76",
    "balanced_20": "de68e29a4cf094d2",
    "balanced_10": "e479b2324f4ab0d1",
    "paper_full": "ec0bb802df76fb93",
    "paper_full_50": "1e8ca16220ea1c23",
    "paper_full_20": "766baf022121a20d",
    "paper_full_10": "a7a8f915ac28ef0f",
    "paper_balanced": "5d193c60a02c465b",
    "paper_balanced_50": "0b017290c2a74782",
    "paper_balanced_20": "6aa878d6f1ed536c",
    "paper_balanced_10": "c660de921e4e6191",
    "transcripts": "78f839066f4324a6",
    "uk2015": "623b8a0b118c59ab",
    "uk2015_cameron": "4e2da105d007556a",
    "uk2015_clegg": "cfe0a48b5b7ae088",
    "uk2015_miliband": "0219a8aa7b00e074",
    "sample": "3f6245add9db310f",
    "sample_transcripts": "cab0d9d8d943729b",
}


@pytest.fixture
def sentences():
    return open_corpus("us").read(CONFIGS["transcripts"], "train").to_pylist()


def test_the_rows_and_splits_are_pinned():
    assert {name: open_corpus(name).data_hash[:16] for name in DATA_HASHES} == DATA_HASHES
    found = {}
    for base in BASE_CONFIGS:
        corpus, configs = open_corpus(base.corpus), map(base.with_replicate, range(base.replicates))
        found[base.name] = digest([split_hash(corpus.read(c, split)) for c in configs for split in c.splits])[
            :16
        ]
    assert found == SPLIT_HASHES


def test_only_candidates_in_annotated_text_are_labelled(sentences):
    labelled = [row for row in sentences if row["label"] is not None]
    assert len({row["id"] for row in sentences}) == len(sentences) == 44_935
    assert len({row["debate"] for row in sentences}) == 47
    assert Counter(row["component"] for row in labelled) == {1: 12_220, 2: 10_486, 0: 7_028}
    assert {row["role"] for row in labelled} == {"candidate"}
    assert {int(row["debate"].split("_")[0]) for row in labelled} == {*range(1, 41), 42, 43}
    assert all(row["date"][:4] == row["debate"][-4:] for row in sentences)
    added = Counter(row["debate"] for row in sentences if row["role"] is None)
    assert min(added["17_1992"], added["42_2016"], added["43_2016"]) > 250


def test_a_surname_is_not_a_person(sentences):
    def years(speaker):
        return {
            int(row["date"][:4])
            for row in sentences
            if row["speaker"] == speaker and row["label"] is not None
        }

    assert years("George H. W. Bush") == {1984, 1988, 1992}
    assert years("George W. Bush") == {2000, 2004}
    assert years("Bill Clinton") == {1992, 1996}
    assert years("Hillary Clinton") == {2016}
    assert years("John Edwards") == {2004}


def test_the_uk_corpus_and_its_stratified_folds():
    folds = [mu.load("uk2015", replicate=fold, split="test").to_list() for fold in range(5)]
    rows = [row for fold in folds for row in fold]
    assert len({row["id"] for row in rows}) == 386
    assert Counter(row["speaker"] for row in rows if row["label"]) == {
        "David Cameron": 57,
        "Nick Clegg": 46,
        "Ed Miliband": 49,
    }
    assert {sum(row["label"] for row in fold) for fold in folds} == {30, 31}


def test_load_dataset_as_the_readme_writes_it(cli, python):
    cli("build")
    cli("build", "--sample")  # must not take the real corpus away
    python(
        "-c",
        """
import multimodal_uselecdeb as mu
from datasets import load_dataset
assert load_dataset("multimodal_uselecdeb").num_rows == {"train": 13988, "validation": 6914, "test": 8832}
for name in ("balanced_10", "paper_full_10_r3", "uk2015"):
    for split, rows in mu.load(name).items():
        assert load_dataset("multimodal_uselecdeb", name)[split].to_list() == rows.to_list()
        assert list(load_dataset("multimodal_uselecdeb", name, streaming=True)[split]) == rows.to_list()
assert load_dataset("multimodal_uselecdeb", "transcripts").num_rows == {"train": 44935}
""",
    )


def test_saved_sources_build_the_same_corpus_over_http(cli, folder, serve, monkeypatch):
    cli("sources", "mirror")
    shutil.rmtree(folder / "mirror/sovanny")
    monkeypatch.setenv("USELECDEB_SOURCES", serve(folder / "mirror"))
    monkeypatch.setenv("USELECDEB_HOME", str(folder / "home"))
    done = cli("build")
    assert "uk2015 was not built" in done.stderr
    assert "full: 29,734" in done.stdout
    assert open_corpus("us").data_hash[:16] == DATA_HASHES["us"]


def test_each_seed_takes_its_own_replicate(tmp_path):
    (entry,) = mu.run("majority", config="uk2015", seeds=6, out=tmp_path)
    results = [read_result(path) for path in sorted((tmp_path / entry.results).glob("*.json"))]
    assert entry.task == "claim"
    assert [result.replicate for result in results] == [0, 1, 2, 3, 4, 0]
    assert len({result.splits["test"].hash for result in results}) == 5


def test_the_card_is_current():
    assert (ROOT / "dataset_card.md").read_text(encoding="utf-8") == render_card(), "run `uselecdeb card`"


def test_every_committed_score_follows_from_its_predictions():
    @functools.cache
    def test_split(config, replicate, task):
        selection = CONFIGS[config].with_replicate(replicate)
        return read_splits(open_corpus(selection.corpus), selection, TASKS[task])["test"]

    paths = list(ROOT.glob("benchmark/results/*/*/*/*.json"))
    assert len(paths) >= 5 * 16 * 5
    for path in paths:
        result, predictions = read_result(path), pq.read_table(predictions_path(path))
        experiment = result.experiment
        split = test_split(experiment.config, result.replicate, experiment.task)
        assert experiment.dataset.hash[:16] == DATA_HASHES[experiment.dataset.corpus]
        assert split_hash(predictions) == split.hash
        predicted = [split.classes.index(label) for label in predictions["label"].to_pylist()]
        assert result.scores.macro.f1 == pytest.approx(
            f1_score(split.labels, predicted, average="macro"), abs=1e-12
        )
