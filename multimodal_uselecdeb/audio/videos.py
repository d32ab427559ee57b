"""The debates' videos: their links, their download, and where the authors edited them before aligning."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import yt_dlp

from multimodal_uselecdeb.corpus import sources
from multimodal_uselecdeb.errors import UselecdebError


class SecondHalf(NamedTuple):
    first_half: str
    starts_at: float  # in the whole video: where the first half's sync map ends


class Cut(NamedTuple):
    at: float  # the sentence boundary at which the sound failed
    length_after: float  # of the edited video: where its sync map ends


SECOND_HALVES = {"17_1992": SecondHalf("16_1992", 3333.015), "21_1992": SecondHalf("20_1992", 2901.008)}
CUTS = {"5_1976": Cut(4793.8, 5386.215)}


def video_links() -> dict[str, str]:
    """By debate. A second half has no link of its own."""
    pins = {
        path: checksum for path, checksum in sources.pinned().items() if path.endswith("YoutubeLinks.csv")
    }
    (table,) = sources.fetch(pins).values()
    rows = csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline=""))
    return {row["Debate"]: row["Youtube"] for row in rows if row["Youtube"]}


def download(url: str, folder: Path, debate: str) -> None:
    """The sound alone, if the site offers it, as `<debate>.<type>`. An interrupted download resumes."""
    options = {
        "format": "bestaudio/best",
        "paths": {"home": str(folder), "temp": "partial"},
        "outtmpl": f"{debate}.%(ext)s",
        "noplaylist": True,
        "retries": 3,
        "fragment_retries": 3,
        # A gap would move every later sentence.
        "skip_unavailable_fragments": False,
        "socket_timeout": 30,
        "quiet": True,
        "noprogress": True,
    }
    try:
        with yt_dlp.YoutubeDL(options) as downloader:
            downloader.download([url])
    except yt_dlp.utils.DownloadError as error:
        raise UselecdebError(f"Could not download {url}: {str(error).removeprefix('ERROR: ')}") from error
