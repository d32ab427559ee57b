"""CPU seconds and peak memory of whole commands, each a new process, as Markdown tables."""

import csv
import random
import shlex
import shutil
import sys
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Annotated

import typer
from timing import USELECDEB, timed_process

SENTENCES_A_DOCUMENT = 700
_MU = "python -c 'import multimodal_uselecdeb as mu; {}'"
_TABLE = "--config t.csv"
# In order: later ones use what earlier ones leave.
ON_A_TABLE = {
    "`corpus`, the first read": "corpus t.csv --to fixed.csv",
    "`mu.load`": _MU.format('mu.load("t.csv")'),
    **{
        f"`run {model} --save`, one seed": f"run {model} {_TABLE} --seeds 1 --save models"
        for model in ("majority", "timing", "tfidf", "light")
    },
    "`mu.load_model` and `predict`, `light`": _MU.format(
        'mu.load_model("models", model="light").predict(mu.load("t.csv", split="test"))'
    ),
    "`submit`": f"submit guesses.csv --name Guess {_TABLE}",
    "`verify`": "verify runs",
    "`compare`": f"compare light tfidf {_TABLE} --in runs",
    "`breakdown`": f"breakdown light {_TABLE} --in runs",
    "`leaderboard --html`": "leaderboard runs --html site",
}
ON_THE_BENCHMARK = {
    "`list`": "list",
    "`quickstart`, from nothing": "quickstart",
    "`build`, again": "build",
    "`sources`": "sources copy",
    "`card`": "card",
    "`schema`": "schema schemas",
    "`export`": "export hub",
    "`check tfidf`": "check tfidf",
    "`features --audio tts_female --config sample`": "features --audio tts_female --config sample",
    "the same, again": "features --audio tts_female --config sample",
    "`report mestre`": "report mestre board --to report",
    "`breakdown`": "breakdown context --config full --in board",
    "`leaderboard --html`": "leaderboard board --html site",
    "`analyze`, the first call": "analyze short.txt --out first",
    "`analyze`, 30 sentences of text": "analyze short.txt --out short",
    "`analyze`, 9,000 sentences of text": "analyze long.txt --out long",
}

app = typer.Typer()


def sentences(count: int) -> list[str]:
    """Made-up words, as unevenly common as English ones."""
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnop", k=draw.randint(2, 8))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    return [
        " ".join(draw.choices(words, cum_weights=weights, k=draw.randint(3, 30))).capitalize() + "."
        for _ in range(count)
    ]


def write_table(path: Path, rows: int, has_documents: bool) -> None:
    draw = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        columns = slice(None if has_documents else 5)
        writer.writerow(["text", "label", "speaker", "start", "end", "document"][columns])
        for row, text in enumerate(sentences(rows)):
            document, place = divmod(row, SENTENCES_A_DOCUMENT)
            label = draw.choice(("claim", "premise", "other"))
            writer.writerow([text, label, place // 9 % 2, place * 6, place * 6 + 5.5, document][columns])


def write_guesses(folder: Path) -> None:
    with (folder / "fixed.csv").open(encoding="utf-8-sig", newline="") as file:
        ids = [row["id"] for row in csv.DictReader(file) if row["split"] == "test"]
    (folder / "guesses.csv").write_text("id,label\n" + "".join(f"{id_},argument\n" for id_ in ids))


def cost(command: str, folder: Path) -> str:
    first, *rest = shlex.split(command)
    spent = timed_process(
        [sys.executable, *rest] if first == "python" else [*USELECDEB, first, *rest], folder
    )
    figure = f"{spent.cpu_seconds:.1f} s, {spent.megabytes:,.0f} MB"
    print(command, figure, file=sys.stderr)
    return figure


@app.command()
def table(
    rows: Annotated[list[int] | None, typer.Argument(help="300, 30,000 and 300,000 by default.")] = None,
    documents: bool = True,
) -> None:
    """On a user's table of made-up sentences, at several sizes."""
    columns = []
    for size in rows or (300, 30_000, 300_000):
        with tempfile.TemporaryDirectory() as scratch:
            folder, figures = Path(scratch), [f"{size:,} rows"]
            write_table(folder / "t.csv", size, documents)
            for command in ON_A_TABLE.values():
                if command.startswith("submit"):
                    write_guesses(folder)
                figures.append(cost(command, folder))
            columns.append(figures)
    for line in zip(["", *ON_A_TABLE], *columns, strict=True):
        print(f"| {' | '.join(line)} |")


@app.command()
def benchmark() -> None:
    """On the corpus and the committed results."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(Path(__file__).parent, folder / "board")
        for name, count in (("short", 30), ("long", 9_000)):
            (folder / f"{name}.txt").write_text(" ".join(sentences(count)))
        for name, command in ON_THE_BENCHMARK.items():
            print(f"| {name} | {cost(command, folder)} |", flush=True)


if __name__ == "__main__":
    app()
