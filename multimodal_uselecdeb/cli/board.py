"""Commands about the leaderboard: entering it, checking it, reading it and publishing it."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from multimodal_uselecdeb.cli.options import RUNS, Configs, Out, Tasks, assignments, config_names
from multimodal_uselecdeb.errors import UselecdebError

commands = typer.Typer()

_PROBLEMS_SHOWN = 20
Folder = Annotated[Path, typer.Argument(help="A folder that `run --out` wrote.", metavar="[DIR]")]
In = Annotated[Path, typer.Option("--in", "--out", help="The folder of the results.", metavar="DIR")]
Task = Annotated[str | None, typer.Option("--task", help="asd, acc or claim.", metavar="TASK")]
Config = Annotated[
    str | None, typer.Option("--config", help="Such as balanced_10, or your own table.", metavar="CONFIG")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_UNSET_ALONE = {"rank", "interval", "checksum"}  # an entry has these only on a leaderboard
_ENTRY_HELP = "A model's name, NAME+AUDIO, a key, or an entry's folder."


@commands.command()
def check(
    model: Annotated[str, typer.Argument(help="As for `run`.")],
    task: Task = None,
    audio: Annotated[
        str, typer.Option(help="For a model that reads audio.", metavar="SOURCE")
    ] = "tts_female",
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", help="A model setting; may be repeated.", metavar="NAME=VALUE"),
    ] = None,
) -> None:
    """Try a new model on the sample corpus."""
    from multimodal_uselecdeb.harness import selfcheck

    for finding in selfcheck.check(model, task=task, audio=audio, settings=assignments("--set", settings)):
        print(f"{'ok' if finding.is_fine else 'warning':8}{finding.text}")


@commands.command()
def submit(
    files: Annotated[
        list[Path],
        typer.Argument(
            help="One for each seed, in order; or an entry's folder from `run`.", metavar="FILE..."
        ),
    ],
    name: Annotated[str, typer.Option("--name", help="The name on the leaderboard.", metavar="NAME")],
    task: Task = None,
    config: Config = None,
    audio: Annotated[
        str | None, typer.Option(help="The source that the model heard.", metavar="SOURCE")
    ] = None,
    out: Out = RUNS,
    extra_data: Annotated[
        str | None, typer.Option(help="Training data besides the config's, or `none`.", metavar="TEXT")
    ] = None,
    description: Annotated[str | None, typer.Option(help="One line on the method.", metavar="TEXT")] = None,
    url: Annotated[str | None, typer.Option("--url", help="Of the paper or the code.", metavar="URL")] = None,
    partial: Annotated[bool, typer.Option("--partial", help="Allow missing ids, and go unranked.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a submission of this name.")] = False,
) -> None:
    """Enter predictions as CSV, TSV, JSON Lines or Parquet.

    A file has `id` and `label`, or `id` and a probability for each class, such as `p_argument`.
    By default they are for task asd and config full.
    """
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.publishing import submission

    entry = submission.submit(
        files,
        name=name,
        task=task,
        config=config,
        audio=audio,
        out=out,
        extra_data=extra_data,
        description=description,
        url=url,
        partial=partial,
        replace=replace,
    )
    show_entries([entry])
    print(f"The submission is in {out / entry.results}.")


@commands.command()
def verify(folder: Folder = RUNS) -> None:
    """Rescore every run, and fail on any difference."""
    from multimodal_uselecdeb.publishing import verification

    found = verification.verify(folder)
    _fail_on(found.problems)
    print(
        f"Verified {found.runs:,} runs ({found.predictions_bytes / 1e6:.1f} MB of predictions): "
        "every score and the leaderboard follow from them."
    )


@commands.command("check-submission")
def check_submission(
    repository: Annotated[
        Path, typer.Argument(help="A checkout of the pull request.", metavar="[REPO]")
    ] = Path(),
    base: Annotated[
        str, typer.Option(help="The branch that it goes into.", metavar="COMMIT")
    ] = "origin/main",
) -> None:
    """Check a pull request as the submissions workflow does."""
    from multimodal_uselecdeb.publishing.admission import admission_problems

    _fail_on(admission_problems(repository, base))
    print(f"Since {base}, the leaderboard has changed by valid new submissions or not at all.")


def _fail_on(problems: list[str]) -> None:
    from multimodal_uselecdeb.publishing.remarks import printable

    for problem in problems[:_PROBLEMS_SHOWN]:
        print(f"- {printable(problem)}", file=sys.stderr)
    if problems:
        shown = f"; the first {_PROBLEMS_SHOWN} are" if len(problems) > _PROBLEMS_SHOWN else ","
        raise UselecdebError(f"{len(problems):,} problem{'s' * (len(problems) > 1)}{shown} listed above.")


@commands.command()
def compare(
    first: Annotated[str, typer.Argument(help=_ENTRY_HELP, metavar="A")],
    second: Annotated[str, typer.Argument(help="The same.", metavar="B")],
    task: Task = None,
    config: Config = None,
    folder: In = RUNS,
    resamples: Annotated[int, typer.Option(help="Of the bootstrap.")] = 10_000,
    as_json: AsJson = False,
) -> None:
    """Test the difference of two entries' macro-F1."""
    from multimodal_uselecdeb.cli.tables import show_comparison
    from multimodal_uselecdeb.harness.statistics import comparison_of
    from multimodal_uselecdeb.publishing.lookup import find_entries

    one, other = find_entries([first, second], folder, task, config)
    comparison = comparison_of(one.runs, other.runs, resamples)
    if as_json:
        entries = [each.entry.model_dump(mode="json", exclude=_UNSET_ALONE) for each in (one, other)]
        print(json.dumps(comparison.model_dump() | {"entries": entries}, indent=1))
    else:
        show_comparison(one.entry, other.entry, comparison)


@commands.command()
def breakdown(
    name: Annotated[str, typer.Argument(help=_ENTRY_HELP, metavar="ENTRY")],
    by: Annotated[
        list[str] | None,
        typer.Option(help="speaker, party, decade or length; all by default.", metavar="GROUPING"),
    ] = None,
    task: Task = None,
    config: Config = None,
    folder: In = RUNS,
    as_json: AsJson = False,
) -> None:
    """Score an entry by speaker, party, decade and length."""
    from multimodal_uselecdeb.cli.tables import show_breakdown
    from multimodal_uselecdeb.harness.breakdown import GROUPINGS, break_down
    from multimodal_uselecdeb.publishing.lookup import find_entries

    ((entry, runs),) = find_entries([name], folder, task, config)
    groups = {each: break_down(runs.values(), each) for each in by or GROUPINGS}
    if as_json:
        tables = {each: [group.model_dump() for group in found] for each, found in groups.items()}
        print(json.dumps(tables | {"entry": entry.model_dump(mode="json", exclude=_UNSET_ALONE)}, indent=1))
    else:
        show_breakdown(entry, groups)


@commands.command()
def leaderboard(
    folder: Folder = RUNS,
    task: Tasks = None,
    config: Configs = None,
    html: Annotated[Path | None, typer.Option(help="Write a page into this folder.", metavar="DIR")] = None,
    csv: Annotated[Path | None, typer.Option(help="Write a spreadsheet.", metavar="FILE")] = None,
    latex: Annotated[Path | None, typer.Option(help="Write tables for a paper.", metavar="FILE")] = None,
) -> None:
    """Derive leaderboard.json, and show or publish it."""
    from multimodal_uselecdeb.cli.tables import show_entries
    from multimodal_uselecdeb.corpus.configs import stored_name
    from multimodal_uselecdeb.harness.leaderboard import write_leaderboard
    from multimodal_uselecdeb.harness.results import require_results
    from multimodal_uselecdeb.harness.tasks import get_task
    from multimodal_uselecdeb.publishing.lookup import other_states
    from multimodal_uselecdeb.publishing.page import write_page
    from multimodal_uselecdeb.publishing.sheets import as_csv, as_latex
    from multimodal_uselecdeb.storage import check_writable, write_atomically

    tasks = [get_task(name).name for name in task or ()]
    configs = [stored_name(name) for name in config_names(config or [])]
    require_results(folder)
    for target in filter(None, (html, csv and csv.parent, latex and latex.parent)):
        check_writable(target)
    whole = write_leaderboard(folder)
    board = whole.only(
        lambda task, config: (not tasks or task in tasks) and (not configs or config in configs)
    )
    if not (html or csv or latex):
        show_entries(board.scored, board.published)
    hidden = {entry.config for entry in whole.scored} - set(configs)
    for remark in filter(None, (other_states(name, hidden) for name in configs)):
        print(remark)
    if html:
        print(f"Wrote {write_page(board, html)}.")
    for file, encode in ((csv, as_csv), (latex, as_latex)):
        if file:
            write_atomically(file, encode(board))
            print(f"Wrote {file}.")


@commands.command()
def schema(folder: Annotated[Path, typer.Argument(help="Where to put them.", metavar="DIR")]) -> None:
    """Write the JSON Schemas of the stored formats."""
    from multimodal_uselecdeb.publishing.schemas import write_schemas

    print(f"Wrote {' and '.join(map(str, write_schemas(folder)))}.")
