"""Compare models and settings on a config's validation split. The test split is never read by a model.

A model that picks its epoch on these sentences is a little flattered beside one that does not.
"""

import json
import statistics
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from scipy.special import logit

from multimodal_uselecdeb.audio.sources import get_source
from multimodal_uselecdeb.cli.options import assignments
from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.harness.data import Split, read_splits
from multimodal_uselecdeb.harness.metrics import score
from multimodal_uselecdeb.harness.protocol import Examples, listens
from multimodal_uselecdeb.harness.registry import find_model
from multimodal_uselecdeb.harness.sound import Sound
from multimodal_uselecdeb.harness.tasks import get_task
from multimodal_uselecdeb.harness.trial import modalities_of
from multimodal_uselecdeb.harness.usage import hardware
from multimodal_uselecdeb.models.decision import LogOdds, choose_decision
from multimodal_uselecdeb.models.device import choose_placement

VOICE = "tts_female"


@cache
def splits_of(config: str, task: str = "asd", audio: str | None = None) -> dict[str, Split]:
    selection = get_config(config)
    splits = read_splits(open_corpus(selection.corpus), selection, get_task(task))
    sound = Sound(selection, get_source(audio)) if audio else None
    return {name: splits[name].heard(sound) if sound else splits[name] for name in ("train", "validation")}


def held_out_split(config: str, held_out: str, task: str = "asd", audio: str | None = None) -> Split:
    scored = splits_of(held_out, task, audio)["validation"]
    if set(scored.table["id"].to_pylist()) & set(
        splits_of(config, task, audio)["train"].table["id"].to_pylist()
    ):
        raise typer.BadParameter(f"{config} trains on validation sentences of {held_out}. Set --held-out.")
    return scored


def two_fold_f1(log_odds: LogOdds, examples: Examples) -> tuple[float, str]:
    """Each half of the sentences is labelled with the threshold chosen on the other half."""
    predicted = np.empty_like(examples.labels)
    for half, other in ((slice(0, None, 2), slice(1, None, 2)), (slice(1, None, 2), slice(0, None, 2))):
        predicted[half] = log_odds[half] > choose_decision(log_odds[other], examples.labels[other]).threshold
    return score(examples.labels, predicted, examples.classes).macro.f1, "".join(map(str, predicted))


def save(out: Path | None, figures: dict[str, Any]) -> None:
    """With what they were measured on."""
    setup = {"hardware": hardware(choose_placement().device)}
    setup |= {library: version(library) for library in ("torch", "transformers")}
    print(setup)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(json.dumps({"schema_version": 1, **setup, **figures}, indent=1) + "\n")


def validate(
    candidate: str, seed: int, task: str, config: str, held_out: str
) -> tuple[dict[str, Any], LogOdds]:
    name, *settings = candidate.split()
    model = find_model(name).with_settings(assignments("a candidate", settings)).create(seed)
    modalities = modalities_of(model)
    audio = VOICE if listens(modalities) else None
    train, own = (split.examples(modalities) for split in splits_of(config, task, audio).values())
    scored = held_out_split(config, held_out, task, audio)
    started = time.perf_counter()
    model.fit(train, own)
    seconds = time.perf_counter() - started
    log_odds = logit(np.asarray(model.predict_proba(scored.inputs(modalities)))[:, 1].clip(1e-9, 1 - 1e-9))
    macro_f1, predicted = two_fold_f1(log_odds, scored.examples([]))
    run = {"candidate": candidate, "seed": seed, "task": task, "config": config, "held_out": held_out}
    run |= {"audio": audio, "resolved": getattr(model, "resolved", {})}
    return run | {"seconds": seconds, "macro_f1": macro_f1, "predicted": predicted}, log_odds


def main(
    candidates: Annotated[list[str], typer.Argument(help="Each a model and its settings: 'bert epochs=3'.")],
    task: str = "asd",
    config: Annotated[str, typer.Option(help="Train on this config.")] = "full",
    held_out: Annotated[str, typer.Option(help="Score on this config's validation split.")] = "full",
    seeds: int = 2,
    out: Annotated[Path | None, typer.Option(help="Save the figures and predictions as JSON.")] = None,
) -> None:
    runs: list[dict[str, Any]] = []
    ensembles = []
    for candidate in candidates:
        own, log_odds = zip(
            *(validate(candidate, seed, task, config, held_out) for seed in range(seeds)), strict=True
        )
        scores = [run["macro_f1"] for run in own]
        line = f"{statistics.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"
        runs += own
        if seeds > 1:
            scored = held_out_split(config, held_out, task, own[0]["audio"]).examples([])
            macro_f1, predicted = two_fold_f1(np.mean(log_odds, axis=0), scored)
            ensembles.append({"candidate": candidate, "macro_f1": macro_f1, "predicted": predicted})
            line += f", as an ensemble {macro_f1:.3f}"
        print(f"{line}  {candidate}", flush=True)
    save(out, {"runs": runs, "ensembles": ensembles})


if __name__ == "__main__":
    typer.run(main)
