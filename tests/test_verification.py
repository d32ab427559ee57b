import json
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from boards import enter

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.audio.layout import FEATURES, ClipFeatures
from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.audio.store import FeatureStore
from multimodal_uselecdeb.harness.answers import Grader
from multimodal_uselecdeb.harness.leaderboard import read_entries, write_leaderboard
from multimodal_uselecdeb.harness.results import (
    predictions_path,
    read_result,
    read_results,
    result_files,
    result_path,
    save_result,
)
from multimodal_uselecdeb.models.chance import Majority
from multimodal_uselecdeb.publishing import admission
from multimodal_uselecdeb.publishing.schemas import write_schemas
from multimodal_uselecdeb.storage import parquet_bytes, sha256

ROOT = Path(__file__).parents[1]
BENCHMARK = ROOT / "benchmark"


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("board") / "runs"
    mu.run(["majority", "random"], config="sample", out=out, progress=False)
    enter(out)
    return out


@pytest.fixture
def out(made, tmp_path):
    return shutil.copytree(made, tmp_path / "runs")


def seed_file(out, kind="submissions"):
    return sorted(out.glob(f"{kind}/*/*/*/seed-0.json"))[-1]


def edit(path, field, value):
    record = inner = json.loads(path.read_text())
    *steps, last = (int(step) if step.isdigit() else step for step in field.split("."))
    for step in steps:
        inner = inner[step]
    inner[last] = value(inner[last]) if callable(value) else value
    record.pop("seal", None)  # as a forger would
    path.write_text(json.dumps(record))


def rewrite(out, entry, **changes):
    """As a forger would: another experiment, in its proper folder."""
    for path in sorted((out / entry.results).glob("*.json")):
        result = read_result(path)
        result.experiment = result.experiment.model_copy(update=changes)
        save_result(
            result_path(out, result.experiment, result.seed), result, predictions_path(path).read_bytes()
        )
    write_leaderboard(out)


def a_hair_more(value):
    return float(np.nextafter(value, 2))


def test_an_honest_folder_passes_and_is_left_as_it_was(out):
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    found = mu.verify(out)
    assert (found.runs, found.problems) == (15, [])
    assert before == {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["results", "submissions"])
@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("scores.macro.f1", a_hair_more, "`scores.macro.f1` is"),
        ("scores.per_class.other.recall", 1, "`scores.per_class.other.recall` is 1, and should be 0."),
        ("scores.accuracy", float("nan"), "`scores.accuracy` is NaN"),
        ("scores.confusion.0.0", 99, "`scores.confusion[0][0]` is 99"),
        ("splits.train.size", 10, "`splits.train.size` is 10, and should be 239"),
        ("replicate", 3, "`replicate` is 3"),
        ("seed", 7, "moved or edited"),
        ("status", "reproduced", "`status` is not a field"),
        ("fit_seconds", -1, "cannot be those of a run"),
        ("experiment.model", "better", "moved or edited"),
        ("experiment.audio", "tts_male", "artificial voice"),
        ("experiment.task", "nonsense", "Unknown task"),
        ("experiment.dataset.hash", "0" * 64, "this release builds"),
        ("experiment.dataset.notice", None, "`experiment.dataset.notice` is null"),
        ("predictions_sha256", "0" * 64, "has changed"),
        ("scores", None, "is damaged"),
    ],
)
def test_any_edit_of_a_result_file_is_found(out, kind, field, value, message):
    edit(seed_file(out, kind), field, value)
    (problem,) = mu.verify(out).problems
    assert message in problem
    assert str(seed_file(out, kind).with_suffix("")) in problem


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("entries.0.macro_f1.mean", a_hair_more, "`entries[mine, asd on sample].macro_f1.mean`"),
        ("entries.0.interval.low", 0.9, "interval.low` is 0.9"),
        ("entries.0.status", "reproduced", 'is "reproduced", and should be "rescored"'),
        ("entries.2.rank", 1, "rank` is 1, and should be 3"),
        ("entries", lambda entries: entries[1:], "has 2 items, and should have 3"),
    ],
)
def test_any_edit_of_the_leaderboard_is_found_and_undone_by_deriving_it(out, field, value, message):
    edit(out / "leaderboard.json", field, value)
    (problem,) = mu.verify(out).problems
    assert message in problem
    write_leaderboard(out)
    assert mu.verify(out).problems == []


def replaced(table, column, row, value):
    values = table[column].to_pylist()
    values[row] = value
    array = pa.array(np.array(values, np.float16)) if column.startswith("p_") else pa.array(values)
    return table.set_column(table.column_names.index(column), column, array)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.slice(1), ": no row for 1 of the 79"),
        (lambda t: pa.concat_tables([t, t.slice(0, 1)]), ", row 80: the id 'd06y2039n"),
        (lambda t: replaced(t, "id", 2, "nobody"), ", row 3: 'nobody' is an extra id"),
        (lambda t: replaced(t, "id", 2, None), ", row 3: the id is empty"),
        (lambda t: replaced(t, "label", 2, "maybe"), ", row 3: unknown label 'maybe'"),
        (lambda t: replaced(t, "label", 2, None), ", row 3: unknown label None"),
        (lambda t: replaced(t, "p_argument", 2, np.nan), ", row 3: nan is not a probability"),
        (lambda t: t.drop_columns("label"), " does not have the columns"),
    ],
)
def test_stored_predictions_are_checked_even_with_a_matching_checksum(out, change, message):
    file = predictions_path(seed_file(out))
    file.write_bytes(parquet_bytes(change(pq.read_table(file))))
    edit(seed_file(out), "predictions_sha256", sha256(file.read_bytes()))
    (problem,) = mu.verify(out).problems
    assert problem.startswith(f"{file}{message}")


def test_files_that_would_go_unchecked_are_problems(out):
    (out / "submissions/mine/model.py").write_text("")
    (out / "submissions/link").symlink_to(out / "submissions/mine")
    (out / "leaderboard.json").unlink()
    problems = "\n".join(mu.verify(out).problems)
    assert "model.py is neither" in problems
    assert "link is a link" in problems
    (out / "submissions/link").unlink()
    assert "leaderboard.json is missing" in mu.verify(out).problems[-1]


def test_a_submission_is_not_reproduced_by_moving_it_or_by_dropping_its_mark(out):
    moved = shutil.move(seed_file(out).parent, out / "results/asd/sample/mine")
    assert write_leaderboard(out).scored[0].status == "rescored"
    assert "moved or edited" in mu.verify(out).problems[0]
    shutil.move(moved, out / "submissions/mine/asd/sample")
    edit(seed_file(out), "experiment.submission", None)
    assert "claims to be a run of the harness" in mu.verify(out).problems[0]
    with pytest.raises(mu.UselecdebError, match="claims to be a run of the harness"):
        write_leaderboard(out)


def test_the_model_that_a_result_names_is_not_imported(out, tmp_path, monkeypatch):
    (tmp_path / "entered.py").write_text("def make(): pass")
    monkeypatch.syspath_prepend(tmp_path)
    rewrite(out, read_entries(out)[1], model="entered:make")
    assert mu.verify(out).problems == []
    assert "entered" not in sys.modules


def test_other_data_is_ranked_apart_and_does_not_verify(out):
    entry = read_entries(out)[-1]
    rewrite(out, entry, dataset=entry.dataset.model_copy(update={"version": "0.9.0"}))
    assert [each.rank for each in read_entries(out)] == [1, 1, 2, 3]
    assert "`experiment.dataset.version`" in mu.verify(out).problems[0]


def test_five_chosen_seeds_do_not_make_a_rank(out):
    (entry,) = mu.run("random", config="sample", seeds=6, out=out, progress=False)
    (out / entry.results / "seed-2.json").unlink()
    assert [(each.seeds, each.rank) for each in read_entries(out) if each.key == entry.key] == [(5, None)]


def test_an_update_reads_only_the_predictions_of_new_entries(out, monkeypatch):
    grade, read = Grader.grade, []
    monkeypatch.setattr(Grader, "grade", lambda *arguments: read.append(arguments[1]) or grade(*arguments))
    entry = enter(out, "new", seeds=2)
    assert {path.parent for path in read} == {out / entry.results}


def test_the_published_schemas_are_current_and_describe_the_files(out, tmp_path):
    schemas = {}
    for path in write_schemas(tmp_path):
        schemas[path.name.partition(".")[0]] = schema = json.loads(
            (BENCHMARK / "schema" / path.name).read_text()
        )
        assert schema == json.loads(path.read_text()), "Run `uselecdeb schema benchmark/schema`."
    for folder in (out, BENCHMARK):
        board = json.loads((folder / "leaderboard.json").read_text())
        jsonschema.validate(board, schemas["leaderboard"])
        jsonschema.validate(json.loads(result_files(folder)[-1].read_text()), schemas["result"])
    board["entries"][0]["status"] = "trusted"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(board, schemas["leaderboard"])


def test_a_run_that_lacks_some_audio_verifies_unranked(tmp_path, empty_home):
    for slot in FeatureStore("sample", get_source("original")).slots.values():
        heard = ClipFeatures(np.ones((2, FEATURES), np.float32), None, "ok")
        slot.write({}, {row["id"]: heard for row in slot.sentences[::2]})
    listener = type("Listener", (Majority,), {"modalities": ("audio",)})
    mu.run(listener, config="sample", audio="original", out=tmp_path, progress=False)
    (entry,) = read_entries(tmp_path / "leaderboard.json")
    assert (entry.partial, entry.rank, entry.interval.units) == (True, None, 40)
    assert mu.verify(tmp_path).problems == []


def test_the_committed_benchmark_verifies(real_sources):
    found = mu.verify(BENCHMARK)
    assert found.problems == []
    assert found.runs == len(read_results(BENCHMARK)) >= 400


def test_the_committed_predictions_are_small():
    assert sum(file.stat().st_size for file in BENCHMARK.rglob("*.parquet")) < admission.MAX_PREDICTIONS_BYTES


class TestPullRequests:
    CONFIG = "paper_full_10"

    @pytest.fixture(autouse=True)
    def repository(self, real_sources, tmp_path):
        self.root = tmp_path / "repository"
        self.out = self.root / "benchmark"
        entry = next(BENCHMARK.glob(f"results/asd/{self.CONFIG}/majority-*"))
        shutil.copytree(entry, self.out / entry.relative_to(BENCHMARK))
        (self.root / ".gitignore").write_text(".locks/\n*.csv\n")
        self.enter("earlier")
        self.git("init", "--initial-branch", "main")
        self.commit()
        self.git("switch", "--create", "request")

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *arguments], cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message", "Change")

    def enter(self, name="mine", **options):
        return enter(self.out, name, **{"config": self.CONFIG, "seeds": 1} | options)

    def problems(self):
        self.commit()
        return "\n".join(admission.admission_problems(self.root, "main"))

    def test_a_new_submission_passes_once_committed(self, cli):
        self.enter()
        assert "not committed" in admission.admission_problems(self.root, "main")[0]
        assert self.problems() == ""
        cli("check-submission", self.root, "--base", "main")

    def test_a_change_of_code_alone_is_left_to_review(self):
        (self.root / "code.py").write_text("")
        assert self.problems() == ""

    def test_a_hand_written_run_passes_verify_but_not_the_gate(self, cli):
        rewrite(self.out, self.enter(mistakes=0), submission=None)
        shutil.rmtree(self.out / "submissions/mine")
        assert write_leaderboard(self.out).scored[0].status == "reproduced"
        assert mu.verify(self.out).problems == []
        assert "only the maintainers' own runs are `reproduced`" in self.problems()
        assert "results/asd" in cli("check-submission", self.root, "--base", "main", fails=True).stderr

    def test_a_rival_cannot_be_removed(self):
        shutil.rmtree(self.out / "results")
        shutil.rmtree(self.out / "submissions")
        self.enter()
        problems = self.problems()
        assert "only the maintainers'" in problems
        assert "merged already" in problems

    def test_nothing_is_added_under_a_name_that_is_taken(self):
        self.enter("Earlier", task="claim")
        assert "merged already" in self.problems()

    def test_a_submission_cannot_bring_code(self):
        self.enter()
        (self.root / "code.py").write_text("")
        assert self.problems().startswith("code.py: a submission changes nothing but")

    @pytest.mark.parametrize("file", ["mine/asd/paper_full_10/.gitattributes", "reserved-name"])
    def test_a_submission_holds_no_other_file(self, file):
        self.enter()
        (self.out / "submissions" / file).write_text("")
        assert "plain files only" in self.problems()

    def test_an_edited_leaderboard_fails(self):
        edit(self.out / "leaderboard.json", "entries.0.status", "reproduced")
        assert 'should be "rescored"' in self.problems()

    def test_extra_data_must_be_declared(self):
        self.enter(extra_data=None)
        assert "not declared" in self.problems()

    def test_the_sample_has_no_place(self):
        self.enter(config="sample")
        assert "sample corpus is for trials" in self.problems()

    def test_the_size_is_limited(self, monkeypatch):
        monkeypatch.setattr(admission, "MAX_PREDICTIONS_BYTES", 1000)
        self.enter()
        assert "over the limit" in self.problems()


def test_the_submissions_workflow_runs_the_base_branch_with_no_rights():
    workflow = yaml.safe_load((ROOT / ".github/workflows/submissions.yml").read_text())
    assert list(workflow[True]) == ["pull_request_target"]  # YAML reads the key `on` as true
    assert workflow["permissions"] == {"contents": "read"}
    steps = workflow["jobs"]["submission"]["steps"]
    assert not any("ref" in step.get("with", {}) or "${{" in step.get("run", "") for step in steps)
    assert "uselecdeb check-submission" in steps[-1]["run"]
