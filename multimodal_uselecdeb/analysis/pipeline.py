"""`analyze`: sentences from a recording, a transcript or both, and a label for each."""

import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from multimodal_uselecdeb.analysis.choosing import DEFAULT_MODELS, Choice, choose_models
from multimodal_uselecdeb.analysis.findings import Analysis, Finding, UsedModel
from multimodal_uselecdeb.analysis.passage import Bounds, Passage
from multimodal_uselecdeb.audio.alignment.transcript import Sentence, Split, read_transcript, split_sentences
from multimodal_uselecdeb.audio.makers import DEFAULT_RECOGNISER
from multimodal_uselecdeb.audio.memory import memory_advice
from multimodal_uselecdeb.corpus.schema import COMPONENTS
from multimodal_uselecdeb.errors import UselecdebError, needing_extra
from multimodal_uselecdeb.harness.protocol import Probabilities
from multimodal_uselecdeb.progress import showing_progress

_TEXT_ENDINGS = (
    ".txt",
    ".text",
    ".md",
    ".docx",
    ".doc",
    ".odt",
    ".rtf",
    ".pdf",
)  # the last to be told why not
_PURPOSE = "Analysing a recording"


def analyze(
    recording: str | Path | None = None,
    transcript: str | Path | None = None,
    *,
    model: Choice | Sequence[Choice] | None = None,
    recogniser: str | None = None,
    aligner: str | None = None,
    split: Split = "auto",
    device: str = "auto",
    trust: bool = False,
    progress: bool = True,
) -> Analysis:
    """Label each sentence of English speech as a claim, a premise or other.

    A recording alone is recognised by the Whisper model `recogniser`. With a transcript, it is aligned by
    the wav2vec2 model `aligner`. A transcript alone gets no times.
    `model` is a registered name, a folder of `run --save` or a loaded model; several are averaged.
    """
    recording, transcript = sources_of(recording, transcript)
    if recogniser and transcript:
        raise UselecdebError("A recogniser is not used where there is a transcript. Leave out one of them.")
    if aligner and not (recording and transcript):
        raise UselecdebError("An aligner is used only with both a recording and a transcript.")
    sentences = _read(transcript, split) if transcript else []
    bounds: Sequence[Bounds] = [None] * len(sentences)
    statuses: Sequence[str] = []
    seconds = None
    if recording:
        with needing_extra("audio", _PURPOSE):
            from multimodal_uselecdeb.analysis import listening
        seconds = listening.seconds_of(recording)
    model = model or DEFAULT_MODELS
    choices = model if isinstance(model, Sequence) and not isinstance(model, str) else [model]
    with showing_progress() if progress else nullcontext():
        labeller = choose_models(choices, has_recording=bool(recording), device=device, trust=trust)
        with needing_extra("audio", _PURPOSE):
            if recording and transcript:
                aligner = aligner or listening.DEFAULT_ALIGNER
                timings = listening.aligned(recording, transcript, sentences, aligner, device)
                bounds, statuses = [each.bounds for each in timings], [each.status for each in timings]
            elif recording:
                recogniser = recogniser or DEFAULT_RECOGNISER
                sentences, bounds = listening.recognised(recording, recogniser, device)
        with memory_advice("Use a smaller --model or a shorter input.", "Or use --device cpu."):
            probabilities = labeller(Passage(sentences, bounds, recording, device))
    models = [each for own in labeller.models.values() for each in own]
    notices = (n for each in models for n in (each.experiment.dataset.notice, each.experiment.audio_notice))
    return Analysis(
        recording=recording,
        transcript=transcript,
        seconds=seconds,
        recogniser=recogniser,
        aligner=aligner,
        models=[UsedModel.of(each.experiment, each.seed) for each in models],
        notices=[f"Trained on: {notice}." for notice in dict.fromkeys(notices) if notice],
        sentences=[
            _finding(row, sentence, bounds[row], statuses[row] if statuses else None, probabilities[row])
            for row, sentence in enumerate(sentences)
        ],
    )


def sources_of(
    recording: str | Path | None, transcript: str | Path | None
) -> tuple[Path | None, Path | None]:
    """A text file in the place of the recording is the transcript."""
    if not all(isinstance(each, str | os.PathLike | None) for each in (recording, transcript)):
        raise UselecdebError("Give the recording and the transcript as paths of files.")
    paths = [None if each is None else Path(each).expanduser().absolute() for each in (recording, transcript)]
    if not any(paths):
        raise UselecdebError("Give a recording, a transcript or both.")
    for path in filter(None, paths):
        if not os.path.isfile(path):  # noqa: PTH113  # it takes any text, however long, without raising
            raise UselecdebError(f"There is no file {path!s:.300}.")
    first, second = paths
    return (
        (None, first) if first and not second and first.suffix.lower() in _TEXT_ENDINGS else (first, second)
    )


def _read(transcript: Path, split: Split) -> list[Sentence]:
    """The models label sentences, so a line with several is split, unless lines are asked for."""
    parts = read_transcript(transcript, split)
    if split == "lines":
        return parts
    return [Sentence(text, part.speaker) for part in parts for text in split_sentences(part.text)]


def _finding(
    row: int, sentence: Sentence, bounds: Bounds, status: str | None, probabilities: Probabilities
) -> Finding:
    start, end = bounds or (None, None)
    label = None if np.isnan(probabilities[0]) else COMPONENTS[int(probabilities.argmax())]
    by_class = dict(zip(COMPONENTS, probabilities.round(4).tolist(), strict=True))
    return Finding(
        id=f"f{row + 1:06}",
        text=sentence.text,
        speaker=sentence.speaker,
        start=start,
        end=end,
        status=status,
        label=label,
        probability=by_class[label] if label else None,
        probabilities=by_class if label else None,
    )
