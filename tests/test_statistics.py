from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from boards import enter
from scipy import stats
from sklearn.metrics import f1_score

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.answers import Graded
from multimodal_uselecdeb.harness.breakdown import GROUPINGS, break_down
from multimodal_uselecdeb.harness.leaderboard import read_entries
from multimodal_uselecdeb.harness.regression import find_regressions
from multimodal_uselecdeb.harness.statistics import comparison_of, interval_of
from multimodal_uselecdeb.harness.tasks import TASKS
from multimodal_uselecdeb.publishing.lookup import find_entries

DEBATES, SIZE = 13, 100
CODES = np.repeat(np.arange(DEBATES), SIZE)
TRUTH = np.arange(len(CODES)) % 2
ANSWERS = SimpleNamespace(
    corpus=SimpleNamespace(unit="debate", data_hash=""),
    task=TASKS["asd"],
    labels=TRUTH,
    ids=pa.array(range(len(CODES))),
    debate_names=np.array([f"{number:02}" for number in range(DEBATES)]),
    debate_codes=CODES,
)


def graded(is_wrong):
    return Graded(ANSWERS, np.arange(len(CODES)), TRUTH ^ is_wrong)


def simulated(generator, error_by_debate):
    return graded(generator.random(len(CODES)) < error_by_debate[CODES])


def test_the_interval_covers_the_truth_95_times_in_100_where_debates_differ():
    generator = np.random.default_rng(0)
    found = [interval_of([simulated(generator, generator.uniform(0.05, 0.45, DEBATES))]) for _ in range(400)]
    assert np.mean([each.low <= 0.75 <= each.high for each in found]) == pytest.approx(0.95, abs=0.025)


def test_the_interval_agrees_with_scipy_and_is_the_same_everywhere():
    run = graded(np.arange(len(CODES)) % SIZE < 3 * CODES + 5)

    def macro_f1(debates):
        rows = (debates[:, None] * SIZE + np.arange(SIZE)).ravel()
        return f1_score(TRUTH[rows], run.predicted[rows], average="macro")

    peer = stats.bootstrap([np.arange(DEBATES)], macro_f1, n_resamples=600, method="basic", random_state=0)
    reach = stats.t.ppf(0.975, DEBATES - 1) * peer.standard_error * (DEBATES / (DEBATES - 1)) ** 0.5
    found = interval_of([run])
    assert (found.high - found.low) / 2 == pytest.approx(reach, rel=0.08)
    assert found.model_dump() == {"low": 0.698018, "high": 0.841968, "unit": "debate", "units": DEBATES}
    assert interval_of([run] * 5) == found


@pytest.mark.parametrize(("by_debate", "by_seed"), [(0, 0), (0.06, 0), (0, 0.06)])
def test_equally_good_models_seldom_differ(by_debate, by_seed):
    generator = np.random.default_rng(1)

    def entry():
        errors = 0.25 + generator.normal(0, by_debate, DEBATES)
        return {seed: simulated(generator, errors + generator.normal(0, by_seed)) for seed in range(5)}

    found = [comparison_of(entry(), entry(), 200) for _ in range(200)]
    assert 0.01 <= np.mean([each.p_value < 0.05 for each in found]) <= 0.08
    assert all((each.p_value < 0.05) == (each.interval.low * each.interval.high > 0) for each in found)


def test_pairing_finds_a_small_steady_gain_that_the_intervals_hide():
    places = np.arange(len(CODES)) % SIZE
    better, worse = graded(places < 3 * CODES + 4), graded(places < 3 * CODES + 5 + CODES % 2)
    assert interval_of([better]).low < worse.scores.macro.f1
    found, mirrored = comparison_of({0: better, 1: worse}, {0: worse}), comparison_of({0: worse}, {0: better})
    assert found.seeds == [0]
    assert found.difference == better.scores.macro.f1 - worse.scores.macro.f1 == -mirrored.difference
    assert found.p_value == mirrored.p_value < 1e-4
    same = comparison_of({0: better}, {0: better})
    assert (same.difference, same.interval.low, same.interval.high, same.p_value) == (0, 0, 0, 1)


def test_a_partial_run_is_compared_on_the_sentences_that_it_has():
    whole = graded(CODES >= 10)
    found = comparison_of({0: whole.only(CODES < 10)}, {0: whole})
    assert (found.first, found.second, found.interval.units) == (1, 1, 10)


def test_entries_are_found_by_name_audio_key_or_folder(tmp_path):
    out = tmp_path / "runs"
    male, female = (enter(out, "ears", seeds=1, audio=audio) for audio in ("tts_male", "tts_female"))
    claim, plain = enter(out, "plain", seeds=1, task="claim"), enter(out, "plain", seeds=1)

    def keys(*names, **options):
        return [found.entry.key for found in find_entries(names, out, **options)]

    assert keys("plain", "ears+tts_male", female.key[:6]) == [plain.key, male.key, female.key]
    assert keys("plain", str(out / claim.results)) == keys("plain", "plain", task="claim") == [claim.key] * 2
    assert keys("ears", "plain", config="sample-tts_male") == [male.key, plain.key]
    for name, message in (("ears", f"has 2 entries.*{male.key}"), ("plane", "Did you mean 'plain'")):
        with pytest.raises(mu.UselecdebError, match=message):
            keys(name)
    with pytest.raises(mu.UselecdebError, match="one task and one test set"):
        comparison_of(*(found.runs for found in find_entries([plain.key, claim.key], out)))


def test_breakdowns_agree_with_scikit_learn(tmp_path):
    entry = enter(tmp_path / "runs", mistakes=20, seeds=2)
    ((_, runs),) = find_entries(["mine"], tmp_path / "runs")
    assert (entry.interval.unit, entry.interval.units) == ("sentence", 79)
    test = mu.load("sample", split="test").to_pandas()
    for by in GROUPINGS:
        assert sum(group.sentences for group in break_down(runs.values(), by)) == 79
    for by in ("speaker", "party"):
        for group in break_down(runs.values(), by):
            own = test[by] == group.name
            scores = [f1_score(test.label[own], run.predicted[own], average="macro") for run in runs.values()]
            assert group.macro_f1.mean == pytest.approx(np.mean(scores))


def test_the_evaluate_module_gives_the_leaderboards_scores():
    import evaluate

    metric = evaluate.load(mu.METRIC)
    truth, predicted = [0, 0, 1, 1, 1], [0, 1, 1, 1, 0]
    found = metric.compute(predictions=predicted, references=truth, task="acc")
    assert found == pytest.approx(
        {"macro_f1": 7 / 12, "weighted_f1": 0.6, "accuracy": 0.6, "f1_claim": 0.5, "f1_premise": 2 / 3}
    )
    with pytest.raises(mu.UselecdebError, match=r"0 \(other\) or 1"):
        metric.compute(predictions=[0.9, 0.2], references=[1, 0])


class TestRegressionGate:
    @pytest.fixture
    def entry(self, tmp_path):
        (entry,) = mu.run("majority", config="sample", out=tmp_path, progress=False)
        assert (
            find_regressions([entry], tmp_path)
            == find_regressions([entry], tmp_path / "leaderboard.json")
            == []
        )

        def scoring(*scores, **changes):
            spread = entry.macro_f1.model_copy(
                update={"mean": np.mean(scores), "std": np.std(scores, ddof=1)}
            )
            changes |= {"macro_f1": spread, "macro_f1_by_seed": dict(enumerate(scores))}
            return entry.model_copy(update=changes)

        return scoring

    @pytest.mark.parametrize(
        ("before", "now", "fails"),
        [
            ((0.70, 0.71, 0.72), (0.69, 0.70, 0.70), False),
            ((0.70, 0.71, 0.72), (0.68, 0.69, 0.69), True),
            ((0.70, 0.71, 0.72), (0.40, 0.71, 0.72), True),  # its own spread is no excuse
            ((0.70, 0.70), (0.699, 0.699), False),
            ((0.70, 0.70), (0.697, 0.697), True),
            ((0.70, 0.70), (0.90, 0.90), False),
            ((0.5, 0.5, *[0.8] * 18), (0.5, 0.5), False),  # fewer seeds meet the same seeds
        ],
    )
    def test_a_fall_beyond_the_spread_fails(self, entry, before, now, fails):
        assert len(find_regressions([entry(*now)], [entry(*before)])) == fails

    @pytest.mark.parametrize(
        "change", [{"model": "x"}, {"config": "full"}, {"audio": "original"}, {"status": "rescored"}]
    )
    def test_an_entry_with_no_counterpart_fails(self, entry, change):
        (found,) = find_regressions([entry(0.9, 0.9)], [entry(0.5, 0.5, **change)])
        assert "no such entry" in str(found)

    def test_small_falls_do_not_add_up(self, entry):
        assert find_regressions([entry(0.697, 0.697)], [entry(0.698, 0.698), entry(0.7, 0.7)])

    def test_the_command_fails_on_a_planted_regression(self, cli, folder, pytestconfig):
        source = (pytestconfig.rootpath / "examples/naive_bayes/naive_bayes.py").read_text()
        (folder / "mine.py").write_text(source)
        run = ("run", "mine:NaiveBayes", "--config", "sample", "--seeds", "2")
        cli(*run, "--out", "reference")
        cli(*run, "--check-against", "reference")
        (folder / "mine.py").write_text(source.replace("train.labels", "train.labels[::-1]"))
        assert "macro-F1 fell from" in cli(*run, "--check-against", "reference", fails=True).stderr
        assert len(read_entries(folder / "reference")) == 1
