"""Commands about the data."""

from pathlib import Path
from typing import Annotated

import typer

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
def sources(folder: Annotated[Path, typer.Argument(help="Where to put them.")]) -> None:
    """Save the upstream files, for a machine with no network."""
    from multimodal_uselecdeb.corpus.sources import fetch, pinned
    from multimodal_uselecdeb.storage import write_atomically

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
    from multimodal_uselecdeb.storage import write_atomically

    write_atomically(out, render_card().encode())
    print(f"Wrote {out}.")
