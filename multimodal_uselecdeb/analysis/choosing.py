"""The models that `--model` names: loaded from a folder, or trained once and kept in the cache."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from multimodal_uselecdeb.analysis.labeller import TASKS, Labeller
from multimodal_uselecdeb.analysis.passage import needs_recording
from multimodal_uselecdeb.corpus.configs import DATASET_VERSION, DEFAULT_CONFIG, get_config
from multimodal_uselecdeb.corpus.store import open_corpus
from multimodal_uselecdeb.errors import SourceUnavailableError, UnknownNameError, UselecdebError
from multimodal_uselecdeb.harness.entrant import Entrant, setups_of
from multimodal_uselecdeb.harness.protocol import listens
from multimodal_uselecdeb.harness.registry import find_model, model_descriptions
from multimodal_uselecdeb.harness.results import Experiment
from multimodal_uselecdeb.harness.runner import Cell, run_cells
from multimodal_uselecdeb.harness.saved import current_models, load_model
from multimodal_uselecdeb.harness.trained import TrainedModel
from multimodal_uselecdeb.progress import note
from multimodal_uselecdeb.storage import digest, home

# Together they beat either alone on validation, and lose least on a text with no times or speakers.
DEFAULT_MODELS = ("light", "tfidf")

Choice = str | Path | TrainedModel


def choose_models(
    choices: Sequence[Choice], *, has_recording: bool = True, device: str = "auto", trust: bool = False
) -> Labeller:
    """Each choice is a registered name, a folder of `run --save`, or a loaded model."""
    loaded = [each for each in choices if isinstance(each, TrainedModel)]
    if not all(isinstance(each, Choice) for each in choices):
        raise UselecdebError("Give a model as a name, a folder of `run --save`, or from `load_model`.")
    given = dict.fromkeys(each for each in choices if not isinstance(each, TrainedModel))
    registered = model_descriptions()
    names = [each for each in given if isinstance(each, str) and each in registered]
    folders = [Path(each).expanduser() for each in given if each not in names]
    found = {path: made for folder in folders for path, made in _in_folder(folder).items()}
    for task in TASKS:
        if not names and all(
            made.task != task for made in (*found.values(), *(m.experiment for m in loaded))
        ):
            if not folders:
                raise UselecdebError(
                    f"Labelling needs a model of the task {task!r} too. Give a list of both."
                )
            raise UselecdebError(_how_to_add(task, folders[0], next(iter(found.values()))))
    kind = None if device == "auto" else device.partition(":")[0]  # models take no GPU's number
    models = loaded + [
        load_model(path, device=kind, trust=trust) for path, made in found.items() if made.task in TASKS
    ]
    for model in models:
        _check_inputs(model.experiment.model, model.modalities, has_recording)
    entrants = [_entrant(name, kind) for name in names]
    for name, entrant in zip(names, entrants, strict=True):
        if listens(entrant.setup.modalities):
            command = _run_command(name, TASKS, "--audio", "SOURCE", "--save", "DIR")
            raise UselecdebError(
                f"{name!r} listens, so it needs an audio source. Run `{command}`, and give --model DIR."
            )
        _check_inputs(name, entrant.setup.modalities, has_recording)
    models += [model for entrant in entrants for model in _cached(entrant)]
    return Labeller({task: [model for model in models if model.experiment.task == task] for task in TASKS})


def _in_folder(folder: Path) -> dict[Path, Experiment]:
    """The first seed of each model there."""
    if not folder.is_dir():
        raise UnknownNameError("model or folder", str(folder), model_descriptions())
    latest_first = sorted(current_models(folder).items(), key=lambda item: -item[1].seed)
    firsts = {saved.experiment.key: (path, saved.experiment) for path, saved in latest_first}
    found = dict(sorted(firsts.values()))
    if any(sum(made.task == task for made in found.values()) > 1 for task in TASKS):
        lines = [f"{folder} holds several models. Give --model once for each task, from these:"]
        usable = (str(path) for path, made in found.items() if made.task in TASKS)
        raise UselecdebError("\n  ".join([*lines, *usable]))
    return found


def _entrant(name: str, device: str | None) -> Entrant:
    spec = find_model(name).with_settings({"device": device} if device else {})
    return Entrant(spec, *setups_of([spec]))


def _cached(entrant: Entrant) -> list[TrainedModel]:
    """Once trained, it needs neither the corpus nor a cache that can be written to."""
    name, settings = entrant.spec.base_name, entrant.spec.changes
    folder = home() / "analysis" / f"{name}-{digest([entrant.identity, DATASET_VERSION])[:16]}"
    with suppress(UselecdebError):  # missing or damaged
        return [load_model(folder / "models", task=task) for task in TASKS]
    try:
        open_corpus(get_config(DEFAULT_CONFIG).corpus)
    except SourceUnavailableError as error:
        raise SourceUnavailableError(
            f"Training {name!r} needs the corpus; a saved model, given by --model DIR, does not. {error}"
        ) from error
    note(f"Training {name} on the debates, once.")
    cells = [Cell(name, settings, task, DEFAULT_CONFIG, seeds=1) for task in TASKS]
    run_cells(cells, folder, save=folder / "models", progress=False)
    return [load_model(folder / "models", task=task) for task in TASKS]


def _check_inputs(name: str, modalities: Sequence[str], has_recording: bool) -> None:
    if needs_recording(modalities) and not has_recording:
        raise UselecdebError(
            f"{name!r} reads sound or times, which a transcript lacks. Give the recording too."
        )


def _how_to_add(task: str, folder: Path, like: Experiment) -> str:
    if like.dataset.corpus == "own":
        return (
            f"{folder} has no model of the task {task!r}, which labelling needs. "
            "Run with `--task asd --task acc` on a table that has claims, premises and other sentences."
        )
    name, _, settings = like.model.removesuffix("]").partition("[")
    options = [each for setting in filter(None, settings.split(",")) for each in ("--set", setting)]
    # The UK corpus has neither task.
    options += (
        ["--config", like.config] if like.config != DEFAULT_CONFIG and like.dataset.corpus != "uk" else []
    )
    options += ["--audio", like.audio] if like.audio else []
    command = _run_command(name, TASKS if like.task not in TASKS else [task], *options, "--save", str(folder))
    return f"{folder} has no model of the task {task!r}, which labelling needs. Run `{command}`."


def _run_command(name: str, tasks: Sequence[str], *options: str) -> str:
    chosen = (each for task in tasks for each in ("--task", task))
    return shlex.join(["uselecdeb", "run", name, *chosen, "--seeds", "1", *options])
