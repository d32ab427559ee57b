"""The page in a real Chromium, and the other forms that the leaderboard is published in."""

import csv
import io
import os
import re
from pathlib import Path

import pytest
from boards import enter
from page_picture import chromium, find_chromium

import multimodal_uselecdeb as mu
from multimodal_uselecdeb.cli.tables import show_entries
from multimodal_uselecdeb.harness.leaderboard import read_leaderboard, write_leaderboard
from multimodal_uselecdeb.harness.results import read_result, result_files
from multimodal_uselecdeb.publishing.page import write_page
from multimodal_uselecdeb.publishing.sheets import as_csv, as_latex

BENCHMARK = Path(__file__).parents[1] / "benchmark"
MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"
FORMULA = '=HYPERLINK("x");@SUM(1)'
LATEX = r"[1] \input{x} 5% & $a_b^c$ #~"
NOTICE = "its word vectors are a substitute for GloVe"


class Substitute:
    def __init__(self):
        self.resolved = {"notice": NOTICE}

    def fit(self, train, validation):
        pass

    def predict_proba(self, inputs):
        return [[0, 1] if len(text) > 30 else [1, 0] for text in inputs["text"]]


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    out = tmp_path_factory.mktemp("page") / "runs"
    mu.run(Substitute, config="sample", out=out, progress=False)
    for path in result_files(out):
        path.write_text(read_result(path).model_copy(update={"runs_at_once": 4}).model_dump_json())
    enter(out, MARKUP, 2, description=MARKUP, extra_data=MARKUP, url='https://example.org/"onclick="x')
    enter(out, FORMULA, 8, audio="tts_male", description="-1+1")
    enter(out, LATEX, 1, seeds=1, extra_data=LATEX)
    enter(out, "claims", task="claim")
    return write_leaderboard(out)


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium to test the page")
    with chromium() as running:
        yield running


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a board's page from disk, offline. It may ask for nothing else, and raise no error or dialog."""
    with browser.new_context(offline=True) as context:
        page, events = context.new_page(), []
        for event in ("request", "pageerror", "console", "dialog"):
            page.on(event, lambda happening: events.append(happening))

        def show(board, view=""):
            page.goto(f"{write_page(board, tmp_path / 'site').as_uri()}#{view}")
            return page

        yield show
    assert [getattr(event, "url", event) for event in events] == [(tmp_path / "site/index.html").as_uri()]


def names(page, part="#scored"):
    return page.locator(f"{part} .name").all_text_contents()


def test_submitters_text_stays_text_and_every_notice_shows(visit, board):
    page = visit(board)
    assert names(page) == [LATEX, MARKUP, FORMULA, f"{__name__}:Substitute", "majority"]
    assert page.locator("img, [onclick], [onerror]").count() == 0
    assert page.locator("#scored a").get_attribute("href") == 'https://example.org/"onclick="x'
    text = page.locator("main").inner_text()
    for expected in (f"extra training data: {MARKUP}", NOTICE, "artificial voice", "model-labelled"):
        assert expected in text
    assert page.locator("#scored td:first-child").all_text_contents() == ["", "1", "2", "3", ""]
    assert "shared hardware" in page.inner_text("#scored-notes")
    assert "shared hardware" in page.inner_text("#chart-notes")
    assert page.locator("#by-time circle").count() == page.locator("#by-time .hollow").count() == 1


def test_filters_and_sorting_keep_the_majority_row(visit, board):
    page = visit(board)
    page.click("#sort-macro")
    assert names(page)[::4] == ["majority", LATEX]
    page.click("#sort-rank")
    assert names(page)[:2] == [MARKUP, FORMULA]
    page.select_option("#audio", "tts_male")
    assert names(page) == [FORMULA, "majority"]
    page.select_option("#task", "claim")
    assert names(page) == ["claims", "majority"]
    assert "#task=claim&config=sample" in page.url


def test_the_majority_row_is_the_baselines_score(visit, board, tmp_path):
    (entry,) = mu.run("majority", config="sample", out=tmp_path / "runs", progress=False)
    assert f"{entry.macro_f1.mean:.3f}" in visit(board).inner_text("tr.majority")


def test_the_committed_board_is_drawn_to_scale_beside_the_published_rows(visit):
    board = read_leaderboard(BENCHMARK / "leaderboard.json")
    page = visit(board, "task=asd&config=paper_full_10")
    own = board.only(lambda *contest: contest == ("asd", "paper_full_10"))
    assert names(page) == [entry.model for entry in own.scored]
    assert sorted(names(page, "#published")) == sorted(row.model for row in own.published)
    assert "0.539 ± 0.140" in page.inner_text("#published")

    def numbers(selector, attribute):
        return page.locator(selector).evaluate_all(
            f"all => all.map(node => +node.getAttribute('{attribute}'))"
        )

    ticks = list(map(float, page.locator("#board thead text").all_text_contents()))
    places = numbers("#board thead text", "x")
    for attribute, end in (("x1", "low"), ("x2", "high")):
        shares = [(x - places[0]) / (places[-1] - places[0]) for x in numbers("#scored .interval", attribute)]
        drawn = [ticks[0] + share * (ticks[-1] - ticks[0]) for share in shares]
        assert drawn == pytest.approx([getattr(entry.interval, end) for entry in own.scored])
    titles = page.locator("#by-size circle title").all_text_contents()
    sizes = [re.search(r"paper_full\w*", title)[0] for title in titles if title.startswith("tfidf:")]
    assert sizes[:4] == ["paper_full_10", "paper_full_20", "paper_full_50", "paper_full"]
    assert page.locator("#by-time circle").count() == sum(entry.model != "majority" for entry in own.scored)

    for task, config in {(entry.task, entry.config) for entry in board.scored}:
        page.select_option("#task", task)
        page.select_option("#config", config)
        assert not re.search(r"NaN|undefined|null|Infinity|\[object", page.inner_html("main"))
    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_another_page_is_not_overwritten(board, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(mu.UselecdebError, match="another page"):
        write_page(board, tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_no_cell_of_the_csv_is_a_formula(board):
    text = as_csv(board).decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["model"] for row in rows[:3]] == [LATEX, MARKUP, "'=HYPERLINK(\"x\");'@SUM(1)"]
    assert [float(row["macro_f1"]) for row in rows] == [entry.macro_f1.mean for entry in board.entries]
    assert NOTICE in rows[3]["notes"]
    assert "shared hardware" in rows[3]["notes"]
    for delimiter in ",;":
        cells = [cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_latex_is_escaped(board):
    text = as_latex(board).decode()
    escaped = r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \$a\_b\textasciicircum{}c\$ \#\textasciitilde{}"
    assert text.count(escaped) == 2
    assert NOTICE in text
    assert {len(re.findall(r"(?<!\\)&", line)) for line in text.splitlines() if line.endswith(r"\\")} == {5}


def test_the_terminal_shows_the_notices_and_obeys_no_entry(board, capsys):
    show_entries([board.scored[0].model_copy(update={"model": "[red]\x1b[2Jx"}), *board.scored[1:]])
    shown = capsys.readouterr().out
    assert "\x1b" not in shown
    for expected in ("[red]", NOTICE, "artificial voice", "shared hardware", "(rescored)"):
        assert expected in shown


def test_the_command_writes_each_form_of_the_chosen_entries(cli, folder):
    for task in ("asd", "acc"):
        enter(folder / "runs", f"for-{task}", task=task, seeds=1)
    cli("leaderboard", "--task", "acc", "--html", "site", "--csv", "board.csv", "--latex", "board.tex")
    for file in ("site/index.html", "site/leaderboard.json", "board.csv", "board.tex"):
        assert set(re.findall(r"for-a..", (folder / file).read_text())) == {"for-acc"}
    cli("leaderboard", "--task", "acc", "--html", "runs")
    assert mu.verify("runs").problems == []
