import statistics
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.svm import SVC
from svm_speed import grid_search

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.corpus.configs import SPEAKER_CONFIGS, SPLITS
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.harness.protocol import Examples
from multimodal_uselecdeb.harness.runner import run_cells
from multimodal_uselecdeb.models import lippi_kernels
from multimodal_uselecdeb.models.lippi import Svm, SvmAudio
from multimodal_uselecdeb.models.lippi_kernels import KernelMachine, candidates
from multimodal_uselecdeb.models.lippi_terms import terms_of
from multimodal_uselecdeb.studies.lippi import TABLE_1
from multimodal_uselecdeb.studies.suite import Request

LABELS = np.arange(40) % 2


def examples(**columns):
    return Examples(columns, len(LABELS), LABELS, ("not_claim", "claim"))


def test_words_lemmas_and_tags_with_their_bigrams():
    words, lemmas, tags = terms_of("We’ve, uh, cut 3.5 taxes (APPLAUSE) and won't stop")
    assert words[:10] == ("we", "'ve", ",", "cut", "3.5", "taxes", "and", "wo", "n't", "stop")
    assert {"<edge> we", "3.5 taxes", "stop <edge>"} <= set(words)
    assert {"we have", "tax", "will not"} <= set(lemmas)
    assert {"pnp vhb", "crd nn2", "vm0 xx0"} <= set(tags)
    assert len(words) == len(lemmas) == len(tags) == 10 + 11
    assert terms_of("") == (("<edge> <edge>",),) * 3


def problem(kind):
    """Some columns are dense and some rare. No line separates the ring."""
    generator = np.random.default_rng(0)
    points = generator.normal(size=(260, 2))
    truth = np.hypot(*points.T) - 1.4 if kind == "ring" else points[:, 0] - 0.5
    rows = sparse.hstack([points, sparse.random(260, 300, 0.01, random_state=0)], format="csr")
    return rows[:200], (truth + generator.normal(0, 0.1, 260) > 0).astype(int)[:200], rows[200:]


@pytest.mark.parametrize("kind", ["line", "ring"])
def test_the_search_and_the_margins_are_scikit_learns(kind, monkeypatch):
    monkeypatch.setattr(lippi_kernels, "_ROWS_AT_ONCE", 33)
    rows, labels, questions = problem(kind)
    ours, theirs = KernelMachine(candidates(), seed=3), grid_search(seed=3).fit(rows, labels)
    ours.fit(rows, labels)
    assert ours.chosen == candidates()[theirs.best_index_]
    assert ours.chosen.kernel == ("rbf" if kind == "ring" else "linear")
    assert ours.inner_macro_f1 == pytest.approx(theirs.best_score_)
    np.testing.assert_allclose(ours.margins(questions), theirs.decision_function(questions), atol=5e-3)


def test_a_search_on_a_draw_still_fits_every_row(monkeypatch):
    monkeypatch.setattr(lippi_kernels, "MOST_SEARCHED", 60)
    rows, labels, questions = problem("ring")
    ours = KernelMachine(candidates("rbf"), seed=0)
    ours.fit(rows, labels)
    exact = SVC(class_weight="balanced", **ours.chosen._asdict()).fit(rows, labels)
    np.testing.assert_allclose(ours.margins(questions), exact.decision_function(questions), atol=5e-3)
    with pytest.raises(mu.UselecdebError, match="5 training sentences of each class, not 4"):
        ours.fit(rows, (np.arange(200) < 4).astype(int))


def test_the_voice_decides_where_the_words_cannot():
    voice = 300 + np.random.default_rng(0).normal(size=(2, 40, 64)) + LABELS[:, None]
    train, test = (examples(text=["the same words"] * 40, mfcc_statistics=each) for each in voice)
    deaf, hearing = Svm(), SvmAudio()
    for model in (deaf, hearing):
        model.fit(train, train)
    assert len(set(deaf.predict_proba(test).argmax(axis=1))) == 1
    assert hearing.predict_proba(test).argmax(axis=1).tolist() == LABELS.tolist()
    with pytest.raises(mu.UselecdebError, match="lack the MFCC statistics"):
        hearing.predict_proba(examples(text=[""] * 40, mfcc_statistics=np.full((40, 64), np.nan)))


def test_recognised_text_replaces_the_transcript_and_its_recogniser_keys_the_run():
    model, other = (SvmAudio("recognised", f"some/whisper@{digit * 40}") for digit in "12")
    assert model.modalities == (f"recognised:some/whisper@{'1' * 40}", "audio")
    assert model.resolved["recognition"] != other.resolved["recognition"]
    heard = examples(recognised_text=["", "we must act"] * 20, mfcc_statistics=np.ones((40, 64)))
    model.fit(heard, heard)
    assert model.predict_proba(heard).argmax(axis=1).tolist() == LABELS.tolist()
    with pytest.raises(mu.UselecdebError, match="goes with text=recognised"):
        Svm(recogniser="some/whisper")


@pytest.mark.parametrize(
    ("config", "size", "claims"), [*zip(SPEAKER_CONFIGS, (122, 104, 160), (57, 46, 49), strict=True)]
)
def test_each_shuffle_tests_each_sentence_of_its_speaker_once(real_sources, config, size, claims):
    corpus, partitions = open_corpus("uk"), set()
    for shuffle in range(3):
        tests = []
        for fold in range(10):
            splits = [corpus.read(config.with_replicate(10 * shuffle + fold), split) for split in SPLITS]
            ids = [id_ for split in splits for id_ in split["id"].to_pylist()]
            assert len(ids) == len(set(ids)) == size
            assert all(config.speaker.lower() in id_ for id_ in ids)
            assert sum(splits[2]["label"].to_pylist()) in (claims // 10, claims // 10 + 1)
            tests.append(frozenset(splits[2]["id"].to_pylist()))
        assert Counter(Counter(id_ for test in tests for id_ in test).values()) == {1: size}
        partitions.add(frozenset(tests))
    assert len(partitions) == 3


def test_table_1_is_the_mean_of_whole_cross_validations(real_sources, tmp_path):
    request = Request("lippi", tmp_path, seeds=1)
    random, svm = [cell for cell in TABLE_1.cells(request) if cell.config == "uk2015_clegg"][:2]
    run_cells([random, svm], tmp_path, progress=False)
    mu.run("svm", config="uk2015_clegg", seeds=12, out=tmp_path, progress=False)  # a part of the next shuffle
    mu.run("random", config="uk2015_cameron", seeds=9, out=tmp_path, progress=False)

    truth = {row["id"]: row["label"] for row in open_corpus("uk").labelled().to_pylist()}
    folds = [pq.read_table(path).to_pydict() for path in tmp_path.glob("results/*/*/svm-*/seed-?.parquet")]
    labels = [[truth[id_] for id_ in fold["id"]] for fold in folds]
    expected = statistics.mean(
        f1_score(own, [label == "claim" for label in fold["label"]])
        for own, fold in zip(labels, folds, strict=True)
    )
    report = TABLE_1.report(request)
    table = report.tables[0]
    rows = {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}
    assert (rows["transcript"]["Clegg"].mean, rows["transcript"]["Clegg"].seeds) == (
        pytest.approx(expected),
        1,
    )
    assert rows["transcript"]["Published Clegg"].mean == 0.506
    always = statistics.mean(f1_score(own, [1] * len(own)) for own in labels)
    assert rows["always claim"]["Clegg"].mean == pytest.approx(always)
    assert rows["random"]["Cameron"] is None
    assert rows["recognised text + audio (tts_female, artificial)"]["Published Miliband"].mean == 0.293
    assert report.commands


def test_the_suite_gives_a_recogniser_only_to_the_rows_that_use_one(tmp_path):
    cells = TABLE_1.cells(Request("lippi", tmp_path, "original", settings={"recogniser": "a/b"}))
    assert [(cell.model, cell.audio, cell.settings.get("recogniser"), cell.seeds) for cell in cells[:5]] == [
        ("random", None, None, 30),
        ("svm", None, None, 30),
        ("svm-audio", "original", None, 30),
        ("svm", "original", "a/b", 30),
        ("svm-audio", "original", "a/b", 30),
    ]
    with pytest.raises(mu.UselecdebError, match="fixes the setting 'text'"):
        TABLE_1.cells(Request("lippi", tmp_path, settings={"text": "recognised"}))


def test_a_kernel_too_large_for_memory_is_refused_before_any_work():
    many = Examples({}, 20_001, np.zeros(20_001, dtype=np.int64), ("a", "b"))
    with pytest.raises(mu.UselecdebError, match="at most 40,000 sentences, not 40,002"):
        Svm().fit(many, many)
