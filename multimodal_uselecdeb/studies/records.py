"""The most accurate models beside the best published figures."""

from multimodal_uselecdeb.harness.published import PublishedRow, published_rows
from multimodal_uselecdeb.studies.grid import Found, Grid, Slot, published_notes
from multimodal_uselecdeb.studies.plots import run_plots, score_plot
from multimodal_uselecdeb.studies.report import Report
from multimodal_uselecdeb.studies.suite import Request
from multimodal_uselecdeb.studies.tables import summary_table

_CONTESTS = (
    ("asd", "paper_full"),
    ("asd", "paper_balanced"),
    ("asd", "paper_full_10"),
    ("asd", "full"),
    ("acc", "full"),
)
_NOTES = (
    "context and light read the sentences around each one, never a validation or test label. The published "
    "systems and bert read one sentence.",
    "Settings were chosen on the validation debates of the full config, whose sentences also occur in the "
    "test sets of the paper configs.",
)


class Records(Grid):
    models = ("context", "bert", "light")

    def slots(self, request: Request) -> list[Slot]:
        return [
            Slot(model, config, task=task, beside=_best_published(task, config))
            for task, config in _CONTESTS
            for model in self.models
        ]

    def present(self, found: list[Found], request: Request) -> Report:
        return Report(
            "Records",
            [summary_table("records", "Beside the best published macro-F1", found, with_source=True)],
            [*_NOTES, *published_notes(found)],
            {"Macro-F1": score_plot(found)} | run_plots(found),
        )


def _best_published(task: str, config: str) -> PublishedRow:
    rows = [row for row in published_rows() if (row.task, row.config) == (task, config) and row.same_protocol]
    return max(rows, key=lambda row: row.macro.f1.mean if row.macro else 0)


RECORDS = Records()
