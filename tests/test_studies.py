"""Suites and their reports, with stand-ins under the models' names."""

import csv
import io
import re
import shlex
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.cli.main import app
from multimodal_uselecdeb.harness.registry import REGISTRY, Registered, find_model
from multimodal_uselecdeb.harness.results import predictions_path, read_results, result_path, save_result
from multimodal_uselecdeb.harness.runner import Cell
from multimodal_uselecdeb.harness.statistics import compare
from multimodal_uselecdeb.studies.catalogue import SUITES, get_suite
from multimodal_uselecdeb.studies.findings import Findings, model_name, parse_name
from multimodal_uselecdeb.studies.report import (
    Difference,
    Report,
    Score,
    Table,
    as_csv,
    as_latex,
    as_markdown,
)
from multimodal_uselecdeb.studies.running import cells_of, fill, requests_for

GRIDS = ("mestre", "mestre-paper", "voices", "ablation", "controls", "records")


@dataclass
class StandIn:
    """Calls the longer sentences arguments, with noise that its settings change."""

    fits: ClassVar = []
    modalities: ClassVar = ("timing",)

    seed: int = 0
    recipe: str = "tuned"
    shuffle_audio: bool = False
    without: str | None = None
    batch_size: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    patience: int | None = None
    device: str = "cpu"

    def fit(self, train, validation):
        self.fits.append(self)
        self.details = {
            "epochs": [
                {
                    "train_loss": 1 / epoch,
                    "validation_loss": 1.1 / epoch + self.seed / 50,
                    "validation_f1": epoch / 9,
                }
                for epoch in range(1, 6)
            ]
        }

    def predict_proba(self, inputs):
        noise = np.random.normal(0, 30 if self.shuffle_audio else 3, len(inputs))
        return np.eye(2)[(inputs["words"] + noise > 9).astype(int)]


@dataclass
class WordStandIn(StandIn):
    embeddings: str = "glove"


@pytest.fixture
def stand_ins(monkeypatch):
    StandIn.fits.clear()
    for name in ("bilstm", "bert", "audio", "bilstm-audio", "bert-audio", "context", "light"):
        factory = "WordStandIn" if "bilstm" in name else "StandIn"
        monkeypatch.setitem(REGISTRY, name, Registered(f"{__name__}:{factory}", ""))


def uselecdeb(*words):
    app([str(word) for word in words], standalone_mode=False)


def report_of(name, out, **options):
    (request,) = requests_for([name], out, **options)
    return get_suite(name).report(request)


def rows_of(report, name):
    (table,) = (table for table in report.tables if table.name == name)
    return list(csv.DictReader(io.StringIO(as_csv(table))))


def test_the_suites_cover_the_papers_tables(tmp_path):
    sizes = {name: len(cells_of(requests_for([name], tmp_path))) for name in GRIDS}
    assert sizes == {
        "mestre": 40,
        "mestre-paper": 40,
        "voices": 8,
        "ablation": 14,
        "controls": 19,
        "records": 15,
    }
    cells = cells_of(requests_for(["mestre-paper", "mestre"], tmp_path))
    assert (cells[0].model, cells[0].config, cells[0].settings) == ("bilstm", "paper_balanced_10", {})
    assert (cells[-1].model, cells[-1].config, cells[-1].settings) == (
        "bert-audio",
        "paper_full",
        {"recipe": "paper"},
    )


def test_each_cell_is_found_under_the_name_that_its_real_model_gets(tmp_path):
    for cell in cells_of(requests_for(GRIDS, tmp_path)):
        assert find_model(cell.model).with_settings(cell.settings).name == model_name(
            cell.model, cell.settings
        )


@pytest.mark.parametrize("name", GRIDS)
def test_with_no_results_our_cells_are_empty_and_the_command_is_named(name, tmp_path):
    report = report_of(name, tmp_path / "my runs", audio="original")
    (command,) = report.commands
    assert shlex.split(command)[1:] == [
        "run",
        "--suite",
        name,
        "--out",
        str(tmp_path / "my runs"),
        "--audio",
        "original",
    ]
    rows = rows_of(report, report.tables[0].name)
    assert {row["Macro-F1"] for row in rows} == {""}
    assert any(row["Published"] for row in rows)
    assert "| · |" in as_markdown(report)
    assert name == "records" or any("(original)" in row["Model"] for row in rows)


def test_our_voices_are_called_artificial_and_stand_beside_the_papers(tmp_path):
    row = rows_of(report_of("voices", tmp_path), "table-3")[2]
    assert row["Model"] == "audio (tts_female, artificial)"
    assert (row["Config"], row["Published"]) == ("paper_balanced", "0.626")
    assert "Microsoft Zira" in row["Source"]


def test_most_seeds_win_then_the_newest_and_experiments_are_never_pooled(stand_ins, tmp_path):
    mu.run("bert", config="sample", seeds=3, out=tmp_path / "made")
    made = read_results(tmp_path / "made")

    def store(results, years, **changes):
        for result in results:
            experiment = result.experiment.model_copy(update=changes)
            copy = result.model_copy(
                update={"experiment": experiment, "created": result.created.replace(year=years)}
            )
            predictions = predictions_path(result_path(tmp_path / "made", result.experiment, result.seed))
            save_result(result_path(tmp_path, experiment, result.seed), copy, predictions.read_bytes())
        return Findings(tmp_path).runs(Cell("bert", config="sample"))

    assert store(made, 2048, model="bert[epochs=1]") is None
    assert store(made, 2048, audio="tts_male") is None
    assert store(made, 2048, partial=True).experiment.partial
    assert not Findings(tmp_path).has(Cell("bert", config="sample", seeds=1))
    assert store(made[:2], 2020, code_hash="old").experiment.code_hash == "old"
    assert store(made[2:], 2032, code_hash="newest").experiment.code_hash == "old"
    runs = store(made[:2], 2024, model="bert[device=cuda]", device="cuda")
    assert (runs.experiment.device, len(runs.results)) == ("cuda", 2)
    predictions_path(result_path(tmp_path, runs.experiment, 0)).unlink()
    assert Findings(tmp_path).runs(Cell("bert", config="sample")).experiment.code_hash == "old"


def test_filling_runs_only_what_is_missing(real_sources, stand_ins, tmp_path):
    def fits(*models, **options):
        StandIn.fits.clear()
        fill(requests_for(["mestre", "voices"], tmp_path, **options), models, ["paper_full_10"])
        return [model.seed for model in StandIn.fits]

    assert fits("bert", seeds=2, settings={"device": "elsewhere"}) == [0, 1]
    assert fits("bert", seeds=2) == []
    assert fits("bert", "audio", seeds=1) == [0]
    assert fits("audio", seeds=3) == [1, 2]


def test_a_report_has_the_runs_figures_and_a_row_for_each_embedding(
    real_sources, stand_ins, tmp_path, capsys
):
    only = ("--suite", "mestre", "--config", "paper_full_10", "--out", tmp_path)
    uselecdeb("run", "bilstm", "bert", *only, "--seeds", 2, "--set", "embeddings=org/other")
    assert re.search(r"bert +0\.\d{3} ± 0\.\d{3} \(2 seeds\) +0\.539 ± 0\.140", capsys.readouterr().out)
    folder = tmp_path / "reports/mestre"
    pictures = re.findall(r"!\[.*\]\((.*)\)", (folder / "README.md").read_text(encoding="utf-8"))
    assert len(pictures) == 4
    assert all((folder / name).read_bytes().startswith(b"\x89PNG") for name in pictures)

    report = report_of("mestre", tmp_path)
    glove, other, bert = rows_of(report, "table-2")[:3]
    assert (glove["Model"], glove["Macro-F1"]) == ("bilstm", "")
    assert other["Model"] == "bilstm (org/other, a substitute for GloVe)"
    assert [command.endswith("--set embeddings=org/other") for command in report.commands] == [False, True]
    scores = [result.scores for result in read_results(tmp_path) if result.experiment.model == "bert"]
    assert float(bert["Macro-F1"]) == pytest.approx(np.mean([each.macro.f1 for each in scores]))
    assert float(bert["Macro-F1 std"]) == pytest.approx(np.std([each.macro.f1 for each in scores], ddof=1))
    row = next(
        row for row in rows_of(report, "table-2-classes") if (row["Model"], row["Class"]) == ("bert", "other")
    )
    assert float(row["Recall"]) == pytest.approx(np.mean([each.per_class["other"].recall for each in scores]))
    assert row["Published Recall"] == "0.148"


def test_controls_pair_on_the_seeds_that_both_have(real_sources, stand_ins, tmp_path):
    mu.run("bert-audio", config="paper_full_10", seeds=3, out=tmp_path)
    mu.run("bert-audio", config="paper_full_10", seeds=2, out=tmp_path, settings={"shuffle_audio": True})
    rows = rows_of(report_of("controls", tmp_path), "differences")
    (row,) = (row for row in rows if row["Difference"])
    assert (row["First"], row["Second"], row["Difference seeds"]) == (
        "bert-audio",
        "bert-audio, shuffled",
        "2",
    )
    sides = [
        [each for each in read_results(tmp_path) if each.experiment.settings["shuffle_audio"] == shuffled]
        for shuffled in (False, True)
    ]
    expected = compare(*sides, tmp_path)
    assert float(row["Difference"]) == expected.difference > 0
    assert float(row["Difference low"]) == expected.interval.low


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run", "Name a model"),
        ("run --suite mestr", "Did you mean 'mestre'"),
        ("run --suite voices --set embeddings=x", "Unknown setting"),
        ("run --suite mestre-paper --set recipe=tuned", "fixes the setting 'recipe'"),
        ("run --suite voices --audio tts", "Unknown audio source"),
        ("run --suite voices --task acc", "takes no --task"),
        ("run --suite voices --seeds 0", "at least 1"),
        ("run --suite voices --jobs 0", "number of jobs"),
        ("run --suite voices --config full", "Unknown suite's config"),
        ("run bert --suite voices", "Unknown suite's model"),
        ("report voices nowhere", "no folder"),
    ],
)
def test_bad_requests_are_refused(stand_ins, folder, words, message):
    with pytest.raises(mu.UselecdebError, match=message):
        uselecdeb(*words.split())
    assert list(folder.iterdir()) == []


def test_a_report_needs_no_torch(python, folder):
    code = "import sys; sys.modules['torch'] = None; from multimodal_uselecdeb.cli.main import main; main()"
    assert "0.402 ± 0.059" in python("-c", code, "report", "ablation", ".").stdout


def test_the_manual_names_every_suite(request):
    manual = (request.config.rootpath / "docs/studies.md").read_text(encoding="utf-8")
    assert [name for name in SUITES if f"| `{name}` |" not in manual] == []


def test_figures_and_text_survive_each_format():
    rows = [
        ["=cmd|x_1 & 5%", Score(0.5, 0.25, 2), Difference(-0.1, -0.2, 0.0, 0.05, 5)],
        ["[a](b) <i>", None, None],
    ]
    table = Table("t", "Title", ["Model", "F1", "Gap"], rows)
    assert as_csv(table).splitlines() == [
        "Model,F1,F1 std,F1 seeds,Gap,Gap low,Gap high,Gap p,Gap seeds",
        "'=cmd|x_1 & 5%,0.5,0.25,2,-0.1,-0.2,0.0,0.05,5",
        "[a](b) <i>,,,,,,,,",
    ]
    assert as_markdown(Report("R", [table])).splitlines()[-2:] == [
        r"| =cmd\|x_1 & 5% | 0.500 ± 0.250 (2 seeds) | -0.100 [-0.200, +0.000], p = 0.050 |",
        r"| [a\](b) \<i\> | · | · |",
    ]
    assert r"=cmd\textbar{}x\_1 \& 5\% & 0.500 $\pm$ 0.250 (2 seeds) &" in as_latex(table)
    assert replace(table, rows=[["a", "b", "c"], ["a", "x", "c"]]).text_rows()[1] == ["", "x", "c"]


@given(st.dictionaries(st.from_regex(r"[a-z_]+", fullmatch=True), st.text("a1/.,[] -")))
def test_a_name_gives_back_its_settings(settings):
    assert parse_name(model_name("bert-audio", settings)) == ("bert-audio", settings)
