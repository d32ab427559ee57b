"""What a pull request from outside may do to the leaderboard.

No file can prove that it came from a run of the harness, since anyone can write one. So `reproduced` rests
on who may write to `results/`, and this check, run with the code of the base branch, keeps outsiders from it.
"""

import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from multimodal_uselecdeb.errors import UselecdebError
from multimodal_uselecdeb.harness.leaderboard import LEADERBOARD
from multimodal_uselecdeb.harness.results import NO_EXTRA_DATA, RESULTS, SUBMISSIONS, read_result
from multimodal_uselecdeb.publishing.verification import verify

BENCHMARK = "benchmark"
MAX_PREDICTIONS_BYTES = 30_000_000
_DEPTH = 6  # benchmark/submissions/<name>/<task>/<config>/<file>
_PLAIN_FILES = ("100644", "100755")


class _Change(NamedTuple):
    path: PurePosixPath
    is_new: bool
    mode: str

    def is_under(self, name: str) -> bool:
        # Whatever the letter case, which some file systems ignore.
        return PurePosixPath(str(self.path).lower()).is_relative_to(f"{BENCHMARK}/{name}")


def admission_problems(repository: Path, base: str) -> list[str]:
    """Why the commits of `repository` since `base` may not be merged. Empty if they may."""
    # Git's paths start at the top, so from any folder below it none of them would be found.
    repository = Path(_git(repository, "rev-parse", "--show-toplevel")[0].removesuffix("\n"))
    changes = _changes(repository, base)
    if _git(repository, "status", "--porcelain", "--", BENCHMARK):
        return [f"{BENCHMARK}/ has changes that are not committed. Commit or remove them first."]
    if not any(change.is_under(name) for change in changes for name in (RESULTS, SUBMISSIONS, LEADERBOARD)):
        return []
    taken = set(_git(repository, "ls-tree", "-z", "--name-only", base, f"{BENCHMARK}/{SUBMISSIONS}/"))
    if problems := [f"{change.path}: {cause}." for change in changes if (cause := _refusal(change, taken))]:
        return problems
    verification = verify(repository / BENCHMARK)
    if verification.predictions_bytes > MAX_PREDICTIONS_BYTES:
        megabytes = verification.predictions_bytes / 1e6
        problems.append(
            f"The predictions come to {megabytes:.1f} MB, over the limit of {MAX_PREDICTIONS_BYTES / 1e6:g}. "
            "Hand in labels without probabilities."
        )
    return problems + (verification.problems or list(_undeclared(repository, changes)))


def _refusal(change: _Change, taken: set[str]) -> str | None:
    if change.is_under(RESULTS):
        return "only the maintainers' own runs are `reproduced`. Enter yours with `uselecdeb submit`"
    is_submission = change.path.is_relative_to(f"{BENCHMARK}/{SUBMISSIONS}")
    if not is_submission and change.path != PurePosixPath(BENCHMARK, LEADERBOARD):
        return "a submission changes nothing but its own folder and the leaderboard. Send this separately"
    if is_submission and (not change.is_new or "/".join(change.path.parts[:3]) in taken):
        return "that name has been merged already, and stays as it is. Choose another"
    if is_submission and len(change.path.parts) != _DEPTH:
        return "a submission holds plain files only, in the folders that `uselecdeb submit` writes"
    if change.mode not in _PLAIN_FILES or any(part.startswith(".") for part in change.path.parts):
        return "a submission holds plain files only, with no links or hidden files"
    return None


def _undeclared(repository: Path, changes: list[_Change]) -> Iterator[str]:
    for change in changes:
        if change.is_under(SUBMISSIONS) and change.path.suffix == ".json":
            experiment = read_result(repository / change.path).experiment
            if experiment.dataset.corpus == "sample":
                yield f"{change.path}: the sample corpus is for trials, and has no place on the leaderboard."
            if not (experiment.submission and experiment.submission.extra_data):
                yield (
                    f"{change.path}: extra training data is not declared. Submit again with --replace and "
                    f"--extra-data, naming the data or `{NO_EXTRA_DATA}`."
                )


def _changes(repository: Path, base: str) -> list[_Change]:
    options = ("--raw", "-z", "--no-renames", "--no-relative", "--ignore-submodules=none", "--merge-base")
    fields = _git(repository, "diff", *options, "--end-of-options", base, "HEAD", "--")
    return [
        _Change(PurePosixPath(path), is_new=record.endswith("A"), mode=record.split()[1])
        for record, path in zip(fields[::2], fields[1::2], strict=True)
    ]


def _git(repository: Path, *arguments: str) -> list[str]:
    done = subprocess.run(
        ["git", "-C", repository, *arguments], capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise UselecdebError(f"git {arguments[0]} failed in {repository}: {done.stderr.strip()[:300]}")
    return [field for field in done.stdout.split("\0") if field]
