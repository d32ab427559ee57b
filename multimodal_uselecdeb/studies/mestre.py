"""The studies of Mestre et al. 2023."""

from multimodal_uselecdeb.audio.layout import FEATURE_GROUPS
from multimodal_uselecdeb.audio.sources import ORIGINAL, get_source
from multimodal_uselecdeb.harness.published import MESTRE
from multimodal_uselecdeb.studies.grid import Found, Grid, Slot, published_notes, published_row
from multimodal_uselecdeb.studies.plots import run_plots, score_plot, size_plot
from multimodal_uselecdeb.studies.report import Report
from multimodal_uselecdeb.studies.suite import Request
from multimodal_uselecdeb.studies.tables import class_table, summary_table

_TABLES = {"1": ("", "all"), "2": ("_10", "10%"), "A2": ("_50", "50%"), "A3": ("_20", "20%")}
_THEIR_VOICES = {"tts_female": "Microsoft Zira", "tts_male": "Microsoft Mark", ORIGINAL: ORIGINAL}
_OTHER_DRAWS = "The paper's subsets are other random draws, from 28,850 sentences."
_REAL_SOUND = "Its audio models heard the debates' real sound."


class Subsets(Grid):
    models = ("bilstm", "bert", "audio", "bilstm-audio", "bert-audio")

    def __init__(self, recipe: str) -> None:
        self._recipe = recipe

    def slots(self, request: Request) -> list[Slot]:
        settings = {"recipe": "paper"} if self._recipe == "paper" else {}
        return [
            Slot(
                model,
                config,
                settings,
                beside=published_row(paper=MESTRE, table=table, model=model, config=config),
            )
            for table in _TABLES
            for config in _configs(table)
            for model in self.models
        ]

    def present(self, found: list[Found], request: Request) -> Report:
        summaries, details = [], []
        for table, (_, share) in _TABLES.items():
            own = [each for each in found if each.cell.config in _configs(table)]
            name, title = f"table-{table.lower()}", f"Table {table}: {share} of the data"
            summaries.append(summary_table(name, title, own))
            details.append(class_table(f"{name}-classes", f"{title}, by class", own))
        return Report(
            f"{MESTRE}: five models on eight subsets, {request.settings.get('recipe', self._recipe)} recipes",
            summaries + details,
            [f"{_OTHER_DRAWS} {_REAL_SOUND}", *published_notes(found)],
            {"F1 against data size": size_plot(found)} | run_plots(found),
        )


class Voices(Grid):
    models = ("audio",)

    def slots(self, request: Request) -> list[Slot]:
        return [
            Slot(
                "audio", config, audio=audio, beside=published_row(model="audio", config=config, audio=theirs)
            )
            for config in (*_configs("1"), *_configs("2"))
            for audio in dict.fromkeys(("tts_female", "tts_male", request.audio))
            for theirs in [_THEIR_VOICES[get_source(audio).kind]]
        ]

    def present(self, found: list[Found], request: Request) -> Report:
        return _audio_report("3", "artificial voices", found, _OTHER_DRAWS)


class Ablation(Grid):
    models = ("audio",)

    def slots(self, request: Request) -> list[Slot]:
        names = {None: "audio"} | {group: f"audio[without={group}]" for group in FEATURE_GROUPS}
        return [
            Slot(
                "audio",
                config,
                {"without": group} if group else {},
                beside=published_row(model=name, config=config, audio=ORIGINAL),
            )
            for config in _configs("1")
            for group, name in names.items()
        ]

    def present(self, found: list[Found], request: Request) -> Report:
        return _audio_report("4", "without each feature group", found, f"{_OTHER_DRAWS} {_REAL_SOUND}")


def _audio_report(table: str, subject: str, found: list[Found], note: str) -> Report:
    name, title = f"table-{table}", f"Table {table}: {subject}"
    return Report(
        f"{MESTRE}: the audio model, {subject}",
        [
            summary_table(name, title, found, with_source=table == "3"),
            class_table(f"{name}-classes", f"{title}, by class", found, ["f1"]),
        ],
        [note, *published_notes(found)],
        {"Macro-F1": score_plot(found)} | run_plots(found),
    )


def _configs(table: str) -> list[str]:
    return [f"paper_{kind}{_TABLES[table][0]}" for kind in ("full", "balanced")]


TUNED, PAPER, VOICES, ABLATION = Subsets("tuned"), Subsets("paper"), Voices(), Ablation()
