"""Take the README's picture of the leaderboard page, in Chromium."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

from multimodal_uselecdeb.harness.leaderboard import LEADERBOARD, read_leaderboard
from multimodal_uselecdeb.publishing.page import write_page

BENCHMARK = Path(__file__).resolve().parent
_WIDTH = 1320
_WITHOUT_NETWORK = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium() -> str | None:
    names = (os.environ.get("CHROMIUM", "chromium"), "google-chrome", "chromium-browser")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=find_chromium(), args=_WITHOUT_NETWORK) as browser,
    ):
        yield browser


def main(
    folder: Path = BENCHMARK,
    view: str = "task=asd&config=paper_full_10",
    out: Path = BENCHMARK.parent / "docs" / "leaderboard.png",
) -> None:
    if not find_chromium():
        raise SystemExit("Install Chromium, or set CHROMIUM to its path.")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        page = browser.new_page(viewport={"width": _WIDTH, "height": 600})
        page.goto(f"{write_page(read_leaderboard(folder / LEADERBOARD), Path(scratch)).as_uri()}#{view}")
        height = page.locator("#chart-notes").evaluate("node => node.offsetTop + node.offsetHeight + 10")
        picture = page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": _WIDTH, "height": height})
    colours = (
        Image.open(io.BytesIO(picture)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    )
    colours.save(out, optimize=True)
    print(f"Wrote {out} ({out.stat().st_size // 1000} kB).")


if __name__ == "__main__":
    typer.run(main)
