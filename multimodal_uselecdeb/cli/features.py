"""The command that caches audio features."""

import math
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from multimodal_uselecdeb.cli.options import assignments
from multimodal_uselecdeb.errors import UselecdebError

if TYPE_CHECKING:
    from multimodal_uselecdeb.audio.makers import Maker
    from multimodal_uselecdeb.audio.store import FeatureStore, Part

commands = typer.Typer()


@commands.command()
def features(
    audio: Annotated[str, typer.Option(help="original, tts_female or tts_male.", metavar="SOURCE")],
    config: Annotated[
        str,
        typer.Option("--config", help="full, uk2015, sample or your own table.", metavar="CONFIG"),
    ] = "full",
    rate: Annotated[int | None, typer.Option(help="A voice's words a minute, if not 200.")] = None,
    recordings: Annotated[
        Path | None,
        typer.Option(
            help="A folder of files named like 10_1984.mp3, or the UK corpus's archive.", metavar="PATH"
        ),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Fetch the recordings that are not there.")
    ] = False,
    offset: Annotated[
        list[str] | None,
        typer.Option(
            help="How much later a recording runs than its sync map; may be repeated.",
            metavar="DEBATE=SECONDS",
        ),
    ] = None,
    check: Annotated[bool, typer.Option(help="Listen whether each recording fits its sync map.")] = True,
    realign: Annotated[
        bool, typer.Option(help="Align a recording that is cut differently anew, instead of refusing it.")
    ] = True,
    check_model: Annotated[
        str | None, typer.Option(help="Another wav2vec2 CTC model to listen with.", metavar="MODEL")
    ] = None,
    pickle: Annotated[
        Path | None, typer.Option(help="The authors' df_audio_features.pkl.", metavar="FILE")
    ] = None,
    speech: Annotated[
        list[str] | None,
        typer.Option(help="Also store this speech encoder's embeddings; may be repeated.", metavar="MODEL"),
    ] = None,
    recognised: Annotated[
        list[str] | None,
        typer.Option(
            help="Also store the text that this Whisper model hears; may be repeated.", metavar="MODEL"
        ),
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Debates at once; by default one a core, up to 8.")
    ] = None,
) -> None:
    """Cache the features of an audio source."""
    import datasets

    from multimodal_uselecdeb.audio.caching import cache_features, open_store
    from multimodal_uselecdeb.audio.makers import get_maker
    from multimodal_uselecdeb.audio.originals import Originals
    from multimodal_uselecdeb.audio.sources import get_source
    from multimodal_uselecdeb.corpus.configs import DATASET_NAME, get_config
    from multimodal_uselecdeb.corpus.own.store import describe
    from multimodal_uselecdeb.folder import build_folder
    from multimodal_uselecdeb.progress import note, showing_progress
    from multimodal_uselecdeb.storage import check_writable

    datasets.disable_progress_bars()
    offsets = {debate: _seconds(value) for debate, value in assignments("--offset", offset).items()}
    selection = get_config(config)
    if selection.corpus != "own":
        check_writable(Path.cwd() / DATASET_NAME)
    store = open_store(selection, get_source(audio, rate))
    makers = [get_maker("speech", name) for name in speech or ()]
    makers += [get_maker("recognised", name) for name in recognised or ()]
    originals = Originals(recordings, download, offsets, pickle, check, realign, check_model)
    with showing_progress():
        if selection.corpus == "own":
            note(describe(selection))
        problems = cache_features(store, originals, device, jobs, makers)
    parts = store.parts()
    if parts:
        print(_summary(store, parts))
        for maker in makers:
            print(_made_summary(store, parts, maker))
    if parts and store.corpus != "own":
        build_folder(Path.cwd(), sample_only=store.corpus == "sample")
        name = store.source.config_name(selection.base_name)
        print(f'In this folder you can now call load_dataset("{DATASET_NAME}", "{name}").')
    if absent := [debate for debate in store.slots if debate not in parts and debate not in problems]:
        print(f"No audio was found for {', '.join(absent)}.")
    if problems:
        raise UselecdebError(
            "\n".join(["These were not stored:", *starmap(store.explained, problems.items())])
        )
    if not parts:
        raise UselecdebError(
            f"Nothing was stored. A recording's name starts with its debate, as in {absent[0]}.mp3."
        )


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not abs(seconds) <= 24 * 3600:
        raise UselecdebError(f"An offset is a number of seconds, such as 2.5 or -10, not {text!r}.")
    return seconds


def _summary(store: "FeatureStore", parts: "dict[str, Part]") -> str:
    from multimodal_uselecdeb.corpus.configs import SAMPLE_NOTICE
    from multimodal_uselecdeb.corpus.text import count_words, spoken_text

    stored = sum(len(store.slots[debate].sentences) - part.missing for debate, part in parts.items())
    seconds = sum(part.seconds for part in parts.values())
    line = f"{store.source.name}: {stored:,} of {len(store.sentences):,} sentences, {seconds / 3600:.2f} h"
    if notice := store.source.notice:
        words = sum(
            count_words(spoken_text(row["text"])) for debate in parts for row in store.slots[debate].sentences
        )
        line += f", measured at {words * 60 / seconds:.1f} words a minute; {notice}"
    return line + (f" ({SAMPLE_NOTICE})" if store.corpus == "sample" else "")


def _made_summary(store: "FeatureStore", parts: "dict[str, Part]", maker: "Maker") -> str:
    from multimodal_uselecdeb.audio.made_store import MadeStore
    from multimodal_uselecdeb.audio.word_errors import word_error_rate

    made = MadeStore(store, parts, maker).read(parts)
    line = f"{maker.kind}:{maker.name}: {len(made):,} of {len(store.sentences):,} sentences"
    if maker.kind == "recognised" and made:
        texts = {row["id"]: row["text"] for slot in store.slots.values() for row in slot.sentences}
        line += f", word error rate {word_error_rate([texts[id_] for id_ in made], list(made.values())):.1%}"
    return line
