"""The debates' videos: their links, their download, and where the authors edited them before aligning."""

import csv
import io
import os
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
_RETRIES = 5


def video_links() -> dict[str, str]:
    """By debate. A second half has no link of its own."""
    pins = {
        path: checksum for path, checksum in sources.pinned().items() if path.endswith("YoutubeLinks.csv")
    }
    (table,) = sources.fetch(pins).values()
    rows = csv.DictReader(io.StringIO(table.decode("utf-8-sig"), newline=""))
    return {row["Debate"]: row["Youtube"] for row in rows if row["Youtube"]}


def download(url: str, folder: Path, debate: str) -> None:
    """The sound alone, if the site offers it, as `<debate>.<format>.<type>`. A broken download resumes."""
    if os.path.expandvars(folder) != str(folder):
        raise UselecdebError(f"yt-dlp would expand a variable in {folder}. Choose another USELECDEB_HOME.")
    options = {
        "format": "bestaudio/best",
        "paths": {"home": str(folder), "temp": "partial"},
        # With the format, so that a download never goes on from the first part of another encoding.
        "outtmpl": f"{debate}.%(format_id)s.%(ext)s",
        "noplaylist": True,
        # YouTube withholds formats without one of these, and by default only deno is looked for.
        "js_runtimes": {"deno": {}, "node": {}},
        # The file as it was sent: whether this machine has ffmpeg must not change its checksum.
        "fixup": "never",
        "retries": _RETRIES,
        "fragment_retries": _RETRIES,
        # By default all the retries are spent at once.
        "retry_sleep_functions": dict.fromkeys(("http", "fragment", "extractor"), lambda n: 2**n),
        # A gap would move every later sentence.
        "skip_unavailable_fragments": False,
        "socket_timeout": 30,
        "quiet": True,
        "noprogress": True,
        "color": "never",
    }
    try:
        with yt_dlp.YoutubeDL(options) as downloader:
            downloader.download([url])
    except yt_dlp.utils.YoutubeDLError as error:
        raise UselecdebError(
            f"Could not download {url}: {str(error).removeprefix('ERROR: ').strip().rstrip('.')}. "
            "YouTube changes often, so upgrade yt-dlp, or give the recording with --recordings."
        ) from error
