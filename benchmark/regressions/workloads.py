"""What the speed gates time: a job of this package, and a plain reference that does like work without it."""

import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.signal
import tokenizers
import torch
import transformers
from sklearn.metrics import f1_score

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio import SAMPLE_RATE, extract_features
from multimodal_uselecdeb.corpus.configs import CONFIGS, SPLITS
from multimodal_uselecdeb.corpus.store import Corpus, open_corpus
from multimodal_uselecdeb.harness.leaderboard import write_leaderboard
from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.harness.tasks import TASKS
from multimodal_uselecdeb.models.bert import Bert

RESULTS = Path(__file__).parents[1] / "results"
_BATCH_SIZE = 32


class Workload(NamedTuple):
    job: Callable[[], object]
    reference: Callable[[], object]
    core: str  # the function with most of the job's work, where a regression is planted
    rounds: int = 7
    planted_repeats: int = 4  # of `core`, which make the job about four times as slow


def build(folder: Path) -> Workload:
    texts = _real_corpus().sentences(["text"])["text"].to_pylist()

    def job() -> None:
        with mock.patch.dict(os.environ, USELECDEB_HOME=tempfile.mkdtemp(dir=folder)):
            open_corpus("us")

    def count_bigrams() -> object:
        tokens = (re.findall(r"\w+|[^\w\s]", text.lower()) for text in texts)
        return Counter(pair for each in tokens for pair in zip(each, each[1:], strict=False))  # noqa: RUF007

    return Workload(job, count_bigrams, "multimodal_uselecdeb.corpus.assemble.assemble", rounds=3)


def load(folder: Path) -> Workload:
    files = {split: str(_real_corpus().file(CONFIGS["full"], split)) for split in SPLITS}
    return Workload(
        lambda: mu.load("full"),
        lambda: datasets.DatasetDict.from_parquet(files, cache_dir=str(folder)),
        "multimodal_uselecdeb.loading.MultimodalUSElecDeb",
        rounds=15,
        planted_repeats=10,
    )


def features(folder: Path) -> Workload:
    generator = np.random.default_rng(0)
    clips = [
        generator.normal(0, 0.1, round(seconds * SAMPLE_RATE)).astype(np.float32)
        for seconds in generator.uniform(1, 9, 32)
    ]
    return Workload(
        lambda: extract_features(clips, sample_rate=SAMPLE_RATE, device="cpu"),
        lambda: [np.abs(scipy.signal.stft(clip, nperseg=2048, noverlap=1536)[2]) for clip in clips],
        "multimodal_uselecdeb.audio.extractor.analyse_clips",
    )


def training_step(folder: Path) -> Workload:
    """An epoch of `bert` on a small random encoder, against the usual loop over padded batches."""
    rows = mu.load("sample", split="train")
    texts, labels, classes = list(rows["text"]), np.array(rows["label"]), TASKS["asd"].classes
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(unk_token="[UNK]"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.train_from_iterator(texts, tokenizers.trainers.WordLevelTrainer(special_tokens=["[PAD]", "[UNK]"]))
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="[PAD]").save_pretrained(folder)
    sizes = {"hidden_size": 128, "intermediate_size": 512, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=words.get_vocab_size(), **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    train, validation = (
        Examples({"text": texts[:size]}, size, labels[:size], classes) for size in (len(texts), _BATCH_SIZE)
    )

    def job() -> None:
        model = Bert(encoder=str(folder), epochs=1, batch_size=_BATCH_SIZE, device="cpu", precision="fp32")
        model.fit(train, validation)

    def plain_loop() -> None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).train()
        optimiser = torch.optim.AdamW(model.parameters(), lr=4e-5)
        for start in range(0, len(texts), _BATCH_SIZE):
            batch = slice(start, start + _BATCH_SIZE)
            inputs = tokenizer(texts[batch], padding=True, return_tensors="pt")
            model(**inputs, labels=torch.from_numpy(labels[batch])).loss.backward()
            optimiser.step()
            optimiser.zero_grad()

    return Workload(job, plain_loop, "multimodal_uselecdeb.models.bert.Bert.fit")


def scoring(folder: Path) -> Workload:
    """`verify` on five light baselines, against scikit-learn's macro-F1 of the same files."""
    _real_corpus()
    for model in ("majority", "random", "duration", "timing", "tfidf"):
        entry = next(RESULTS.glob(f"asd/full/{model}-{'?' * 12}"))
        shutil.copytree(entry, folder / entry.relative_to(RESULTS.parent))
    write_leaderboard(folder)
    truth = np.array(mu.load("full", split="test")["label"])

    def job() -> None:
        assert not mu.verify(folder).problems

    def plain_scores() -> object:
        predictions = (pq.read_table(file, use_threads=False)["label"] for file in folder.rglob("*.parquet"))
        return [f1_score(truth, labels.to_numpy() == "argument", average="macro") for labels in predictions]

    return Workload(
        job, plain_scores, "multimodal_uselecdeb.publishing.verification._rescored", planted_repeats=6
    )


def _real_corpus() -> Corpus:
    if not os.environ.get("USELECDEB_SOURCES"):
        pytest.skip("set USELECDEB_SOURCES to time the real corpus")
    return open_corpus("us")


WORKLOADS = {make.__name__: make for make in (build, load, features, training_step, scoring)}
