"""Commands about the data."""

from pathlib import Path
from typing import Annotated

import typer

from multimodal_uselecdeb.errors import UselecdebError

commands = typer.Typer()


@commands.command()
def build(
    sample: Annotated[
        bool, typer.Option("--sample", help="Only the fictional sample, which needs no sources.")
    ] = False,
) -> None:
    """Build the corpus and make it loadable by name in this folder."""
    import datasets

    from multimodal_uselecdeb.corpus.configs import CONFIGS, DATASET_NAME, DEFAULT_CONFIG, SAMPLE_NOTICE
    from multimodal_uselecdeb.folder import build_folder

    datasets.disable_progress_bars()
    corpora = build_folder(Path.cwd(), sample_only=sample)
    for config in (CONFIGS[name] for name in (DEFAULT_CONFIG, "uk2015", "sample")):
        if corpus := corpora.get(config.corpus):
            size = sum(len(corpus.read(config, split)) for split in config.splits)
            notice = f" ({SAMPLE_NOTICE})" if config.corpus == "sample" else ""
            print(f"{config.name}: {size:,} labelled sentences{notice}")
    arguments = f'"{DATASET_NAME}"' if "us" in corpora else f'"{DATASET_NAME}", "sample"'
    print(f"In this folder you can now call load_dataset({arguments}).")


@commands.command()
def corpus(
    table: Annotated[Path, typer.Argument(help="CSV, TSV, JSON Lines or Parquet.", metavar="TABLE")],
    to: Annotated[
        Path | None,
        typer.Option("--to", help="Write it as a new CSV file, with its ids and splits.", metavar="FILE"),
    ] = None,
) -> None:
    """Check your own table, and show how it is split.

    It needs the columns `text` and `label`. Its path then stands wherever a config does.
    """
    from multimodal_uselecdeb.corpus.own.store import describe, imported
    from multimodal_uselecdeb.corpus.own.writing import write_table
    from multimodal_uselecdeb.storage import check_writable

    if to:
        check_writable(to.expanduser().parent)
    config = imported(table)
    print(describe(config))
    print(f"Tasks: {', '.join(config.tasks)}.")
    for _, what in config.lacks:
        print(f"No model can read {what}.")
    if to:
        write_table(config, to.expanduser())
        print(f"Wrote {to}.")


@commands.command()
def sources(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Save the upstream files, for a machine with no network."""
    from multimodal_uselecdeb.corpus.sources import fetch, pinned
    from multimodal_uselecdeb.storage import check_writable, write_atomically

    check_writable(folder)
    files = fetch(pinned())
    for path, content in files.items():
        write_atomically(folder / path, content)
    print(
        f"Saved {len(files)} verified files. Set USELECDEB_SOURCES to {folder.resolve()}, or to a copy of it."
    )


@commands.command()
def card(out: Annotated[Path, typer.Option(help="The file to write.")] = Path("dataset_card.md")) -> None:
    """Write the dataset card, with computed statistics."""
    from multimodal_uselecdeb.corpus.card import render_card
    from multimodal_uselecdeb.storage import check_writable, write_atomically

    check_writable(out.parent)
    write_atomically(out, render_card().encode())
    print(f"Wrote {out}.")


@commands.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier export.", metavar="DIR")],
    sample: Annotated[bool, typer.Option("--sample", help="Only the fictional sample.")] = False,
    audio: Annotated[
        list[str] | None,
        typer.Option(help="Only this source's features, or `none`; may be repeated.", metavar="SOURCE"),
    ] = None,
    push: Annotated[
        str | None, typer.Option(help="Upload it to this dataset on the Hugging Face Hub.", metavar="REPO")
    ] = None,
    public: Annotated[bool, typer.Option("--public", help="Push to a public dataset.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Accept the terms without being asked.")] = False,
) -> None:
    """Write a self-contained folder, ready for the Hub."""
    from multimodal_uselecdeb.publishing import export as exporting
    from multimodal_uselecdeb.publishing import hub

    if push is not None:
        hub.check_destination(push)
    elif public:
        raise UselecdebError("--public goes with --push.")
    sources = [name for name in audio if name != "none"] if audio else None
    manifest = exporting.export(folder, sample_only=sample, audio=sources)
    megabytes = sum((folder / exporting.DATA / name).stat().st_size for name in manifest.files) / 1e6
    print(f"Wrote {len(manifest.configs)} configs ({megabytes:,.1f} MB) to {folder}.")
    if push is not None:
        print(f"\nThe terms of the data:\n\n{exporting.terms_of(folder)}\n")
        if not yes:
            visibility = "public" if public else "private"
            typer.confirm(f"Do they allow you to upload it to the {visibility} dataset {push}?", abort=True)
        print(f"Pushed to {hub.push(folder, manifest, push, public=public)}")
