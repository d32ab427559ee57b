import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus import assemble, store
from multimodal_uselecdeb.corpus.configs import CONFIGS
from multimodal_uselecdeb.corpus.schema import SCHEMA
from multimodal_uselecdeb.folder import build_folder

PACKAGE = Path(mu.__file__).parent
LOAD = "from datasets import load_dataset; print(load_dataset('multimodal_uselecdeb', {}).num_rows)"
SAMPLE_SIZES = {"train": 239, "validation": 80, "test": 79}


def test_load_gives_the_columns_and_class_names(folder):
    dataset = mu.load("sample")
    assert dataset.num_rows == SAMPLE_SIZES
    train = dataset["train"]
    assert train.column_names == SCHEMA.names
    assert train.features["label"].names == ["other", "argument"]
    assert train.features["component"].names == ["other", "claim", "premise"]
    assert "model-labelled" in train.info.description
    assert list(mu.load("sample", split="train", streaming=True)) == train.to_list()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("split", ["all", "train[10%:35%]+test[-5:]", "validation[3:]"])
def test_a_split_is_cut_as_datasets_cuts_it(tmp_path, split):
    from multimodal_uselecdeb.corpus.builder import MultimodalUSElecDeb

    builder = MultimodalUSElecDeb("sample", cache_dir=str(tmp_path))
    builder.download_and_prepare()
    ours, theirs = mu.load("sample", split=split), builder.as_dataset(split)
    assert (ours.to_list(), ours.features) == (theirs.to_list(), theirs.features)


@pytest.mark.parametrize("kind", ["torch", "numpy", "pandas"])
def test_rows_convert_to_each_format(kind):
    assert list(mu.load("sample", split="test").with_format(kind)[:2]["date"]) == ["2039-10-20"] * 2


def test_unlabelled_sentences_have_no_label():
    rows = mu.load("sample_transcripts", split="train").to_list()
    moderators = [row for row in rows if row["role"] == "moderator"]
    assert len(moderators) == 61
    assert {(row["label"], row["component"], row["spans"]) for row in moderators} == {(None, None, None)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"config": "balanced10"}, "Did you mean 'balanced_10'"),
        ({"config": "sample", "split": "valid"}, "Did you mean 'validation'"),
        ({"config": "sample", "replicate": 1}, "only replicate 0"),
        ({"config": "paper_full", "replicate": 5}, "replicates 0 to 4"),
        ({}, "USELECDEB_SOURCES"),
    ],
)
def test_load_never_substitutes(empty_home, arguments, message):
    with pytest.raises(mu.UselecdebError, match=message):
        mu.load(**arguments)


def test_load_dataset_in_a_built_folder(cli, python, empty_home, tmp_path):
    assert "model-labelled" in cli("build", "--sample").stdout
    python(
        "-c",
        """
import os, sys
os.environ["USE_TORCH"] = "0"  # or `datasets` imports it just because it is there
import multimodal_uselecdeb as mu
from datasets import load_dataset
ours, theirs = mu.load("sample"), load_dataset("multimodal_uselecdeb", "sample")
streamed = load_dataset("multimodal_uselecdeb", "sample", streaming=True)
for split, rows in ours.items():
    assert theirs[split].to_list() == list(streamed[split]) == rows.to_list()
    assert theirs[split].features == streamed[split].features == rows.features
assert "torch" not in sys.modules
""",
    )
    assert "run-uselecdeb-build" in python("-c", LOAD.format(None), fails=True).stderr
    # Elsewhere, the cache of `datasets` must not offer the sample as the default config.
    python("-c", LOAD.format(None), fails=True, cwd=tmp_path)


def test_load_dataset_at_the_repository_root(cli, python, folder):
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    assert "run-uselecdeb-build" in python("-c", LOAD.format(None), fails=True).stderr
    cli("build", "--sample")
    assert python("-c", LOAD.format("'sample'")).stdout.strip() == str(SAMPLE_SIZES)


def test_a_rebuild_gives_the_new_rows(folder, empty_home, monkeypatch):
    from datasets import load_dataset

    def first_texts():
        build_folder(folder, sample_only=True)
        return {
            rows["train"][0]["text"] for rows in (mu.load("sample"), load_dataset(PACKAGE.name, "sample"))
        }

    assert len(first_texts() - {"Changed."}) == 1
    changed = assemble.assemble("sample")
    for row in changed.rows:
        row["text"] = "Changed."
    monkeypatch.setattr(assemble, "assemble", lambda name: changed)
    (store.open_corpus("sample").folder / "manifest.json").unlink()
    assert first_texts() == {"Changed."}


@pytest.mark.parametrize("damage", [b"", b"[]", b'{"data_hash": "x", "checksums": {}}', None])
@pytest.mark.parametrize("pattern", ["manifest.json", "test-*.parquet"])
def test_a_damaged_cache_is_built_again(empty_home, pattern, damage):
    corpus = store.open_corpus("sample")
    expected = corpus.read(CONFIGS["sample"], "test")
    (path,) = corpus.folder.glob(pattern)
    path.unlink() if damage is None else path.write_bytes(damage)
    assert store.open_corpus("sample").read(CONFIGS["sample"], "test") == expected


def test_an_interrupted_build_does_not_count(empty_home, monkeypatch):
    def full_disk(descriptor):
        if len(list(empty_home.rglob("*.parquet"))) == 2:
            raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            store.open_corpus("sample")
    assert store.cached_corpus("sample") is None
    assert not list(empty_home.rglob("*.partial"))
    assert mu.load("sample").num_rows == SAMPLE_SIZES


def test_two_processes_build_once(folder, empty_home):
    code = """
import json, time
import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus import assemble
original = assemble.assemble
def slowly(name):
    open("builds", "a").write("x")
    time.sleep(1)
    return original(name)
assemble.assemble = slowly
print(json.dumps(mu.load("sample").num_rows))
"""
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)]
    assert [json.loads(process.communicate(timeout=120)[0]) for process in processes] == [SAMPLE_SIZES] * 2
    assert (folder / "builds").read_text() == "x"
