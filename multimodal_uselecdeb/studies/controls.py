"""Does audio help? The controls that Mestre et al. lack."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from multimodal_uselecdeb.harness.published import MESTRE
from multimodal_uselecdeb.harness.statistics import compare
from multimodal_uselecdeb.studies.grid import Found, Grid, Slot, published_row
from multimodal_uselecdeb.studies.plots import difference_plot, run_plots, score_plot
from multimodal_uselecdeb.studies.report import Difference, Report, Table, Value
from multimodal_uselecdeb.studies.suite import Request, audio_label
from multimodal_uselecdeb.studies.tables import summary_table

_CONFIGS = ("paper_full_10", "paper_balanced_10", "paper_full")
_PAPER_CONFIG = "paper_balanced_10"  # where the paper finds its largest gain
_SHUFFLED, _PAPER = {"shuffle_audio": True}, {"recipe": "paper"}
# The paper's fused model never stopped early, since its L2 term kept the loss falling.
_FUSED_BUDGET = {"batch_size": 16, "epochs": 150, "learning_rate": 2.81e-6, "patience": 0}
_Models = dict[str, tuple[str, Mapping[str, Any]]]  # by their names in the tables
_TUNED_MODELS: _Models = {
    "bert": ("bert", {}),
    "bert-audio": ("bert-audio", {}),
    "bert-audio, shuffled": ("bert-audio", _SHUFFLED),
    "audio": ("audio", {}),
    "duration": ("duration", {}),
}
_PAPER_MODELS: _Models = {
    "paper bert": ("bert", _PAPER),
    "paper bert-audio": ("bert-audio", _PAPER),
    "paper bert-audio, shuffled": ("bert-audio", _PAPER | _SHUFFLED),
    "paper bert, fused budget": ("bert", _PAPER | _FUSED_BUDGET),
}


class _Question(NamedTuple):
    text: str
    first: str
    second: str


_QUESTIONS = (
    _Question("Does audio add to the text?", "bert-audio", "bert"),
    _Question("Must it be the sentence's own audio?", "bert-audio", "bert-audio, shuffled"),
    _Question("Is there more in audio than its length?", "audio", "duration"),
    _Question("Does the paper's gain appear?", "paper bert-audio", "paper bert"),
    _Question("Does it need the sentence's own audio?", "paper bert-audio", "paper bert-audio, shuffled"),
    _Question("Does it survive equal budgets?", "paper bert-audio", "paper bert, fused budget"),
    _Question("What does the budget alone give?", "paper bert, fused budget", "paper bert"),
)
_NOTES = (
    "Shuffled: each sentence gets the audio of another one of its split. The tuned bert and bert-audio "
    "train for the same steps.",
    "Paper: the paper's recipe. Fused budget: its fused model's batches of {batch_size}, learning rate "
    "{learning_rate} and {epochs} epochs, with no early stopping.".format(**_FUSED_BUDGET),
    "A difference is paired on the seeds that both sides have. Its 95% interval counts the chance in the "
    "test debates and, given two seeds or more, in the seeds. None is corrected for the number of "
    "comparisons.",
    "The published audio models heard the debates' real sound.",
)


class Controls(Grid):
    models = ("bert", "bert-audio", "audio", "duration")

    def slots(self, request: Request) -> list[Slot]:
        slots = []
        for config in _CONFIGS:
            table = "2" if config.endswith("_10") else "1"
            for name, (model, settings) in (
                _TUNED_MODELS | (_PAPER_MODELS if config == _PAPER_CONFIG else {})
            ).items():
                is_theirs = model != "duration" and settings in ({}, _PAPER)
                beside = (
                    published_row(paper=MESTRE, table=table, model=model, config=config)
                    if is_theirs
                    else None
                )
                slots.append(Slot(model, config, settings, beside=beside, name=name))
        return slots

    def present(self, found: list[Found], request: Request) -> Report:
        by_name = {(each.cell.config, each.slot.name): each for each in found}
        answers = [
            (
                config,
                question,
                _difference(by_name[config, question.first], by_name[config, question.second], request),
            )
            for config in _CONFIGS
            for question in _QUESTIONS
            if (config, question.first) in by_name
        ]
        rows: list[list[Value]] = [[config, *question, gap] for config, question, gap in answers]
        audio = audio_label(request.audio)
        named = [
            (f"{config} ({audio})", f"{question.first} less {question.second}", gap)
            for config, question, gap in answers
        ]
        return Report(
            "Does audio help?",
            [
                summary_table("scores", "Scores", found),
                Table(
                    "differences",
                    f"Paired differences in macro-F1 ({audio})",
                    ["Config", "Question", "First", "Second", "Difference"],
                    rows,
                ),
            ],
            _NOTES,
            {"Paired differences": difference_plot(named), "Macro-F1": score_plot(found)} | run_plots(found),
        )


def _difference(first: Found, second: Found, request: Request) -> Difference | None:
    if not first.runs or not second.runs:
        return None
    if not {result.seed for result in first.runs.results} & {result.seed for result in second.runs.results}:
        return None
    found = compare(first.runs.results, second.runs.results, request.out)
    return Difference(
        found.difference, found.interval.low, found.interval.high, found.p_value, len(found.seeds)
    )


CONTROLS = Controls()
