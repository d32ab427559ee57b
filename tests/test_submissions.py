import json
import re

import pytest
from boards import enter, predictions
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.harness.answers import Grader
from multimodal_uselecdeb.harness.leaderboard import read_entries
from multimodal_uselecdeb.publishing import prediction_files
from multimodal_uselecdeb.publishing.prediction_files import read_predictions

LABELS, CHANCES = ["id", "label"], ["id", "p_other", "p_argument"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "runs"


def text(table, **options):
    return table.to_csv(**{"index": False} | options)


def numbered(table, kind=int):
    return table[LABELS].assign(label=(table.label == "argument").astype(kind))


def parquet(table):
    return table.to_parquet()


FORMS = {
    "labels.csv": lambda t: text(t[LABELS]),
    "probabilities.csv": lambda t: text(t[CHANCES]),
    "both.csv": text,
    "first-class-only.csv": lambda t: text(t[["id", "p_other"]]),
    "second-class-only.csv": lambda t: text(t[["p_argument", "id"]]),
    "classes-as-columns.csv": lambda t: text(t[CHANCES], header=["ID", "Other", "P(argument)"]),
    "numbered-columns.csv": lambda t: text(t[CHANCES], header=["id", "0", "1"]),
    "numbers.csv": lambda t: text(numbered(t)),
    "floats.csv": lambda t: text(numbered(t, float), sep=";", decimal=","),
    "booleans.csv": lambda t: text(numbered(t, bool)),
    "bom-crlf.csv": lambda t: text(t, lineterminator="\r\n").encode("utf-8-sig"),
    "utf-16.txt": lambda t: text(t, sep="\t").encode("utf-16"),
    "windows-1252.csv": lambda t: text(t.assign(note="café, “so”")).encode("cp1252"),
    "decimal-commas.csv": lambda t: "sep=;\n" + text(t[CHANCES], sep=";", decimal=","),
    "percent.csv": lambda t: text(t[["id"]].assign(p_argument=t.p_argument.map("{:.1%}".format))),
    "CAPITALS.CSV": lambda t: text(t).upper(),
    "spaces.csv": lambda t: text(t).replace(",", " ,\xa0").replace("\n", " \n"),
    "blank-rows.csv": lambda t: "\n" + text(t).replace("\n", "\n,,,\n\n"),
    "title.csv": lambda t: 'Predictions; "run 3, id and label\n\n' + text(t),
    "index.csv": lambda t: text(t, index=True),
    "shuffled.tsv": lambda t: text(t.sample(frac=1, random_state=0), sep="\t"),
    "quoted-text.csv": lambda t: text(t.assign(text='He said,\n"no"')),
    "labels.jsonl": lambda t: numbered(t).to_json(orient="records", lines=True),
    "bom.jsonl": lambda t: t[CHANCES].to_json(orient="records", lines=True).encode("utf-8-sig") + b"\r\n",
    "labels.parquet": lambda t: parquet(numbered(t).rename(columns=str.title)),
    "index.parquet": lambda t: parquet(t[CHANCES].sample(frac=1, random_state=0).set_index("id")),
    "categories.parquet": lambda t: parquet(t.astype({"label": "category", "p_argument": "float32"})),
}


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize("name", FORMS)
def test_every_way_to_save_a_file_gives_the_same_score(name, tmp_path, out):
    table = predictions()
    entry = mu.submit(saved(tmp_path / name, FORMS[name](table)), name="mine", config="sample", out=out)
    truth = mu.load("sample", split="test")["label"]
    assert entry.macro_f1.mean == pytest.approx(f1_score(truth, table.label == "argument", average="macro"))
    assert entry.accuracy.mean == 69 / 79
    assert mu.verify(out).problems == []


def changed(table, column, value, row=3):
    table = table.astype(object)
    table.loc[row, column] = value
    return text(table)


def train_id():
    return Grader().answers("asd", "sample", 0).column("id", "train")[0]


FAULTS = {
    "missing.csv": (lambda t: text(t.drop(3)), r": no row for 1 of the 79 .* first missing id is 'd06y2039n"),
    "extra.csv": (lambda t: text(t) + "nobody,other,1,0\n", ", row 81: 'nobody' is an extra id"),
    "repeated.csv": (lambda t: changed(t, "id", t.id[0]), r", row 5: the id .* is repeated from .*row 2"),
    "other-split.csv": (lambda t: changed(t, "id", train_id()), ", row 5: .* is from the train split"),
    "no-id.csv": (lambda t: changed(t, "id", ""), ", row 5: the id is empty"),
    "nan.csv": (lambda t: changed(t[CHANCES], "p_other", "nan"), ", row 5: .*'nan', is NaN"),
    "logit.csv": (lambda t: changed(t[CHANCES], "p_other", -2), ", row 5: .*not between 0 and 1"),
    "sum.csv": (lambda t: text(t[CHANCES].assign(p_other=0.9, p_argument=0.3)), ", row 2: .*sum to 1.2"),
    "label.csv": (lambda t: "Title\n\n" + changed(t, "label", "claim"), ", row 7: unknown label 'claim'"),
    "negated.csv": (lambda t: changed(t[LABELS], "label", "-argument"), ", row 5: unknown label"),
    "two.csv": (lambda t: changed(numbered(t), "label", 2), ", row 5: unknown label '2'"),
    "true-labels.csv": (lambda t: text(t.assign(label="other")), r", row \d+: .*not the more probable class"),
    "two-labels.csv": (lambda t: text(t.assign(prediction="other")), ", row 2: .*mean the same"),
    "series.csv": (lambda t: text(numbered(t), header=["id", "0"]), ", row 2: .*only a number for a name"),
    "commas.csv": (lambda t: text(t[CHANCES]).replace(".", ","), ", row 2: 5 values under 3 column names"),
    "no-header.csv": (lambda t: text(t, header=False), ": found no predictions"),
    "empty.csv": (lambda t: "", ": found no predictions"),
    "cut.jsonl": (lambda t: t.to_json(orient="records", lines=True)[:-9], ", row 79: not JSON"),
    "null.parquet": (lambda t: parquet(t.assign(p_other=t.p_other.where(t.index != 3))), ", row 4: .*NaN"),
    "text.parquet": (text, " is not a readable Parquet file"),
    "sheet.xlsx": (text, ": cannot read a .xlsx file"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_the_file_the_row_and_the_cause_and_nothing_is_written(name, tmp_path, out):
    content, message = FAULTS[name]
    files = [
        saved(tmp_path / "good.csv", text(predictions())),
        saved(tmp_path / name, content(predictions())),
    ]
    with pytest.raises(mu.UselecdebError, match=re.escape(str(files[1])) + message):
        mu.submit(files, name="mine", config="sample", out=out)
    assert not out.exists()


@given(
    suffix=st.sampled_from([".csv", ".jsonl"]),
    at=st.integers(0, 200),
    damage=st.binary(min_size=1, max_size=6),
)
def test_a_damaged_file_is_read_or_refused_but_never_crashes(tmp_path_factory, suffix, at, damage):
    table = predictions()
    content = (text(table) if suffix == ".csv" else table.to_json(orient="records", lines=True)).encode()
    file = saved(tmp_path_factory.getbasetemp() / f"damaged{suffix}", content[:at] + damage + content[at:])
    try:
        graded, _ = read_predictions(file, Grader().answers("asd", "sample", 0))
    except mu.UselecdebError as error:
        assert str(file) in str(error)
    else:
        assert graded.scores.accuracy == 69 / 79


@pytest.mark.parametrize(("limit", "message"), [("MAX_ROWS", "over 50 rows"), ("MAX_BYTES", "is over")])
def test_a_file_past_the_limits_is_refused(out, monkeypatch, limit, message):
    monkeypatch.setattr(prediction_files, limit, 50)
    with pytest.raises(mu.UselecdebError, match=message):
        enter(out)


def test_numbers_index_the_classes_of_the_task(tmp_path, out):
    table = predictions(0, task="acc")[LABELS]
    file = saved(tmp_path / "acc.csv", text(table.assign(label=table.label.map({"claim": 0, "premise": 1}))))
    assert mu.submit(file, name="mine", task="acc", config="sample", out=out).macro_f1.mean == 1
    saved(file, text(predictions()[["id"]].assign(label="claim")))
    with pytest.raises(mu.UselecdebError, match="not part of the task 'acc'"):
        mu.submit(file, name="all", task="acc", config="sample", out=out)


def test_only_whole_entries_with_five_seeds_are_ranked_and_each_task_apart(tmp_path, out):
    enter(out, "good", mistakes=5, audio="tts_male", extra_data="Wikipedia")
    enter(out, "fair", mistakes=20)
    enter(out, "one seed", mistakes=0, seeds=1)
    enter(out, "other task", mistakes=30, task="claim")
    files = [saved(tmp_path / f"{seed}.csv", text(predictions(0)[:40])) for seed in range(5)]
    mu.submit(files, name="half", config="sample", out=out, partial=True)
    entries = {entry.model: entry for entry in read_entries(out / "leaderboard.json")}
    ranks = {"good": 1, "fair": 2, "one seed": None, "half": None, "other task": 1}
    assert {name: entry.rank for name, entry in entries.items()} == ranks
    assert {entry.status for entry in entries.values()} == {"rescored"}
    assert "artificial" in entries["good"].audio_notice
    assert entries["good"].submission.extra_data == "Wikipedia"
    assert (entries["half"].interval.units, entries["half"].fit_seconds) == (40, None)
    assert mu.verify(out).problems == []


def test_a_name_is_replaced_only_on_request(out):
    first = enter(out, seeds=5)
    assert enter(out, seeds=5) == first
    with pytest.raises(mu.UselecdebError, match="--replace"):
        enter(out, "Mine", mistakes=3)
    assert read_entries(out / "leaderboard.json") == [first]
    second = enter(out, mistakes=3, seeds=2, replace=True)
    assert read_entries(out) == [second.model_copy(update={"interval": None, "checksum": ""})]


@pytest.mark.parametrize("name", ["../../up", "模型", "C:\\x", "...", "a/b [é]"])
def test_any_name_stays_inside_the_submissions(out, name):
    entry = enter(out, name, seeds=1)
    assert entry.model == name
    assert re.fullmatch(r"submissions/[a-z0-9-]+/asd/sample", entry.results)
    assert mu.verify(out).problems == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": " "}, "A name is"),
        ({"name": "red\x1b[31m"}, "A name is"),
        ({"name": "x" * 81}, "A name is"),
        ({"url": "javascript:alert(1)"}, "--url takes an http"),
        ({"audio": "tts_mail"}, "Did you mean 'tts_male'"),
        ({"seeds": 0}, "Give 1 to 30 files"),
    ],
)
def test_bad_declarations_are_refused(out, options, message):
    with pytest.raises(mu.UselecdebError, match=message):
        enter(out, **options)
    assert not out.exists()


def test_a_run_of_the_harness_is_handed_in_as_rescored(tmp_path, out):
    (own,) = mu.run("tfidf", config="sample", task="acc", out=tmp_path / "own")
    entry = mu.submit(tmp_path / "own" / own.results, name="mine", out=out)
    assert (entry.status, entry.task, entry.rank) == ("rescored", "acc", 1)
    assert (entry.macro_f1, entry.fit_seconds) == (own.macro_f1, own.fit_seconds)
    assert mu.verify(out).problems == []
    with pytest.raises(mu.UselecdebError, match="has the task 'acc', not 'asd'"):
        mu.submit(tmp_path / "own" / own.results, name="mine", task="asd", out=out)


def test_each_file_of_a_paper_config_is_of_its_own_replicate(real_sources, out):
    entry = enter(out, mistakes=0, config="paper_full_10")
    assert (entry.macro_f1.mean, entry.rank, entry.interval.unit) == (1, 1, "debate")
    published = [
        e for e in json.loads((out / "leaderboard.json").read_text())["entries"] if e["model"] == "bert"
    ]
    assert [(e["status"], e["rank"], e["macro_f1"]["mean"]) for e in published] == [
        ("published", None, 0.539)
    ]
    with pytest.raises(mu.UselecdebError, match=r"predicted-1\.csv, row 2: .*\(replicate 0\)"):
        mu.submit(out.parent / "predicted-1.csv", name="swapped", config="paper_full_10", out=out)


def test_the_commands_from_submitting_to_comparing(cli, folder):
    for name, mistakes in (("good", 4), ("poor", 30)):
        files = [saved(folder / f"{name}{seed}.csv", text(predictions(mistakes, seed))) for seed in range(2)]
        shown = cli("submit", *files, "--name", name, "--config", "sample").stdout
        assert re.search(rf"{name} \(rescored\)", shown)
        assert "extra training data: not declared" in shown
        assert "not ranked: too few seeds" in shown
    assert "Verified 4 runs" in cli("verify").stdout
    found = json.loads(cli("compare", "good", "poor", "--json").stdout)
    assert found["p_value"] < 0.001
    assert 0 < found["interval"]["low"] < found["difference"] < found["interval"]["high"]
    assert re.search(r"2030s +79 ", cli("breakdown", "good").stdout)

    next(folder.glob("runs/submissions/good/*/*/seed-1.parquet")).unlink()
    assert "seed-1.parquet is missing" in cli("verify", fails=True).stderr


def test_half_of_a_speakers_folds_earn_no_rank(real_sources, tmp_path):
    ranks = [
        enter(tmp_path / str(seeds), mistakes=1, seeds=seeds, task="claim", config="uk2015_clegg").rank
        for seeds in (5, 30)
    ]
    assert ranks == [None, 1]
