"""CPU seconds and peak memory of the commands on a user's table, at several sizes.

    python benchmark/own_corpus_speed.py [ROWS...]

The sentences are random words, and each command is a new process.
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (3_000, 30_000, 300_000)
SENTENCES_A_DOCUMENT = 700
COMMANDS = {
    "first read": "corpus t.csv",
    "read again": "corpus t.csv",
    "run majority": "run majority --config t.csv --seeds 1",
    "verify": "verify",
}


def write_table(path: Path, rows: int, has_documents: bool) -> None:
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnop", k=draw.randint(2, 8))) for _ in range(20_000)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        columns = slice(None if has_documents else 2)
        writer.writerow(["text", "label", "document", "speaker", "start", "end"][columns])
        for row in range(rows):
            text = " ".join(draw.choices(words, k=draw.randint(3, 30)))
            document, place = divmod(row, SENTENCES_A_DOCUMENT)
            label = draw.choice(("claim", "premise", "other"))
            writer.writerow([text, label, document, place // 9 % 2, place * 6, place * 6 + 5.5][columns])


def measure(command: str, folder: str) -> str:
    process = subprocess.Popen(
        [sys.executable, "-m", "multimodal_uselecdeb", *command.split()],
        cwd=folder,
        env=os.environ | {"USELECDEB_HOME": f"{folder}/cache"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"`uselecdeb {command}` failed.")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    print("rows", "documents", *COMMANDS, sep=" | ")
    for rows in map(int, sys.argv[1:] or SIZES):
        for has_documents in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                write_table(Path(folder, "t.csv"), rows, has_documents)
                figures = [measure(command, folder) for command in COMMANDS.values()]
            print(f"{rows:,}", has_documents, *figures, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
