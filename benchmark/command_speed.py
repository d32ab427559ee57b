"""Seconds and peak memory of whole commands, each a new process, as Markdown tables."""

import csv
import random
import shlex
import shutil
import sys
import tempfile
import wave
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Annotated

import typer
from timing import USELECDEB, timed_process

SENTENCES_A_DOCUMENT = 700
SIZES = (300, 30_000, 300_000)
Rows = Annotated[list[int] | None, typer.Argument(help="300, 30,000 and 300,000 by default.")]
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
_NETWORK = f"{_TABLE} --seeds 1 --set epochs=1"
WITH_NETWORKS = {
    "`features --audio original`": f"features --audio original {_TABLE} --jobs 1",
    "`run audio`": f"run audio {_NETWORK} --audio original",
    "`run bert`": f"run bert {_NETWORK} --set encoder=./encoder",
    "`run context`": f"run context {_NETWORK} --set encoder=./encoder",
    "`tune bert`, two trials": f"tune bert {_TABLE} --trials 2 --set epochs=1 --set encoder=./encoder"
    " --set batch_size=32 --set trainable=true",
}
# In a process of its own: a child's peak memory counts that of its parent.
_SMALL_ENCODER = """
import csv, transformers as t
words = {word for row in csv.reader(open("t.csv")) for word in row[0].lower().strip(".").split()}
words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *sorted(words)]
t.BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained("encoder")
sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
t.BertModel(t.BertConfig(vocab_size=len(words), **sizes)).save_pretrained("encoder")
"""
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


def write_table(folder: Path, rows: int, columns: int = 6, seconds: float = 6) -> None:
    draw = random.Random(0)
    with (folder / "t.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label", "speaker", "start", "end", "document", "recording"][:columns])
        for row, text in enumerate(sentences(rows)):
            document, place = divmod(row, SENTENCES_A_DOCUMENT)
            label = draw.choice(("claim", "premise", "other"))
            times = [round(at * seconds, 3) for at in (place, place + 11 / 12)]
            writer.writerow([text, label, place // 9 % 2, *times, document, f"{document}.wav"][:columns])


def write_heard_table(folder: Path, rows: int) -> None:
    """Each document's recording is the same noise, and each sentence has a quarter of a second of it."""
    write_table(folder, rows, columns=7, seconds=0.25)
    with wave.open(str(folder / "0.wav"), "wb") as noise:
        noise.setparams((1, 2, 22050, 0, "NONE", ""))
        noise.writeframes(random.Random(0).randbytes(2 * 22050 * SENTENCES_A_DOCUMENT // 4))
    for document in range(1, rows // SENTENCES_A_DOCUMENT + 1):
        (folder / f"{document}.wav").hardlink_to(folder / "0.wav")
    timed_process([sys.executable, "-c", _SMALL_ENCODER], folder)
    timed_process([*USELECDEB, "corpus", "t.csv"], folder)


def write_guesses(folder: Path) -> None:
    with (folder / "fixed.csv").open(encoding="utf-8-sig", newline="") as file:
        ids = [row["id"] for row in csv.DictReader(file) if row["split"] == "test"]
    (folder / "guesses.csv").write_text("id,label\n" + "".join(f"{id_},argument\n" for id_ in ids))


def cost(command: str, folder: Path) -> str:
    first, *rest = shlex.split(command)
    spent = timed_process(
        [sys.executable, *rest] if first == "python" else [*USELECDEB, first, *rest], folder
    )
    # Ray's workers are not waited for, so their CPU time is counted nowhere.
    seconds = spent.seconds if first == "tune" else spent.cpu_seconds
    figure = f"{seconds:.1f} s, {spent.megabytes:,.0f} MB"
    print(command, figure, file=sys.stderr)
    return figure


def print_costs(
    commands: Mapping[str, str], sizes: Sequence[int], write: Callable[[Path, int], None]
) -> None:
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder, figures = Path(scratch), [f"{size:,} rows"]
            write(folder, size)
            for command in commands.values():
                if command.startswith("submit"):
                    write_guesses(folder)
                figures.append(cost(command, folder))
            columns.append(figures)
    for line in zip(["", *commands], *columns, strict=True):
        print(f"| {' | '.join(line)} |")


@app.command()
def table(rows: Rows = None, documents: bool = True) -> None:
    """On a user's table of made-up sentences, at several sizes."""
    print_costs(ON_A_TABLE, rows or SIZES, partial(write_table, columns=6 if documents else 5))


@app.command()
def networks(rows: Rows = None) -> None:
    """With a tiny encoder and short sounds, so that all but the arithmetic shows."""
    print_costs(WITH_NETWORKS, rows or SIZES, write_heard_table)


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
