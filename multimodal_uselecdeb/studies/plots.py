"""A study's pictures. They use no pyplot, and so no display and no global state."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from multimodal_uselecdeb.corpus.configs import get_config
from multimodal_uselecdeb.harness.leaderboard import SEEDS_TO_RANK
from multimodal_uselecdeb.studies.findings import Runs
from multimodal_uselecdeb.studies.grid import Found
from multimodal_uselecdeb.studies.report import Difference, Score, published

T = TypeVar("T")

# Okabe and Ito's, which the colour-blind can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_GREY = "#777777"


def run_plots(found: Sequence[Found]) -> dict[str, Figure]:
    """The learning curves and confusion matrices of whatever has been run."""
    ran = [each for each in found if each.runs]
    trained = [each for each in ran if each.runs and any(map(len, _curves(each.runs, "train_loss")))]
    plots = {}
    if trained:
        plots["Learning curves: loss"] = loss = _panels(trained, _draw_losses, "epoch; a line for each seed")
        lines = [Line2D([], [], color=colour) for colour in _COLOURS[:2]]
        loss.legend(lines, ["train", "validation"], loc="outside upper center", ncols=2, frameon=False)
        plots["Learning curves: validation macro-F1"] = _panels(
            trained, _draw_f1, "epoch; a line for each seed"
        )
    if ran:
        caption = "rows true, columns predicted; summed over seeds"
        plots["Confusion matrices"] = _panels(ran, _draw_confusion, caption)
    return plots


def size_plot(found: Sequence[Found]) -> Figure:
    """Macro-F1 against the share of the data: a panel for each model, and a row for each kind of subset."""
    models = _grouped(found, lambda each: each.slot.model)
    figure = Figure(figsize=(3.1 * len(models), 7), layout="constrained")
    rows = figure.subplots(2, len(models), sharex=True, sharey=True, squeeze=False)
    for row, balanced in zip(rows, (False, True), strict=True):
        row[0].set_ylabel(f"macro-F1, {'balanced' if balanced else 'full'} subsets")
        for axes, (model, own) in zip(row, models.items(), strict=True):
            own = [each for each in own if get_config(each.cell.config).balanced == balanced]
            _draw_sizes(axes, own)
            axes.set_title(model, fontsize=10)
    for above, axes in zip(*rows, strict=True):
        lines = {
            label: line
            for each in (above, axes)
            for line, label in zip(*each.get_legend_handles_labels(), strict=True)
        }
        legend = axes.legend(
            lines.values(), lines, loc="upper center", bbox_to_anchor=(0.5, -0.2), fontsize=8, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
        axes.set_xlabel("share of the data")
    figure.supxlabel(
        "Bars are ± one standard deviation. A hollow point has fewer than five seeds.", fontsize=9
    )
    return figure


def score_plot(found: Sequence[Found]) -> Figure:
    """Ours beside the published figure, with a panel for each config."""
    contests = _grouped(found, lambda each: each.contest)
    figure, panels = _stacked([[each.label for each in own] for own in contests.values()], list(contests))
    for axes, own in zip(panels, contests.values(), strict=True):
        for row, each in enumerate(own):
            for score, colour, shift in ((each.score, _COLOURS[0], -0.13), (_published(each), _GREY, 0.13)):
                if score:
                    face = _face(score.seeds, colour)
                    axes.errorbar(score.mean, row + shift, xerr=score.std, fmt="o", color=colour, mfc=face)
    marks = [Line2D([], [], color=colour, marker="o") for colour in (_COLOURS[0], _GREY)]
    figure.legend(marks, ["ours", "published"], loc="outside upper center", ncols=2, frameon=False)
    panels[-1].set_xlabel("macro-F1 ± one standard deviation; hollow: fewer than five seeds")
    return figure


def difference_plot(differences: Sequence[tuple[str, str, Difference | None]]) -> Figure:
    """Takes each difference with its config and its name."""
    configs = _grouped(differences, lambda each: each[0])
    figure, panels = _stacked([[name for _, name, _ in own] for own in configs.values()], list(configs))
    for axes, own in zip(panels, configs.values(), strict=True):
        axes.axvline(0, color=_GREY, linewidth=1)
        for row, (_, _, gap) in enumerate(own):
            if gap:
                axes.plot([gap.low, gap.high], [row, row], color=_COLOURS[0])
                axes.plot(gap.mean, row, "o", color=_COLOURS[0], mfc=_face(gap.seeds, _COLOURS[0]))
    panels[-1].set_xlabel("macro-F1 difference, 95% interval; hollow: fewer than five seeds")
    return figure


def _stacked(labels: list[list[str]], titles: list[str]) -> tuple[Figure, list[Axes]]:
    counts = list(map(len, labels))
    figure = Figure(figsize=(9, 0.8 + sum(0.5 + 0.36 * count for count in counts)), layout="constrained")
    panels = list(figure.subplots(len(counts), sharex=True, squeeze=False, height_ratios=counts)[:, 0])
    for axes, names, title in zip(panels, labels, titles, strict=True):
        axes.set_yticks(
            range(len(names)), [_wrapped(name, 52) for name in names], fontsize=8, parse_math=False
        )
        axes.set_ylim(len(names) - 0.5, -0.5)
        axes.set_title(title, fontsize=10, loc="left")
        axes.grid(axis="x", alpha=0.3)
    return figure, panels


def _panels(found: Sequence[Found], draw: Callable[[Axes, Runs], None], caption: str) -> Figure:
    """A row for each config."""
    rows = _grouped(found, lambda each: each.contest)
    columns = max(map(len, rows.values()))
    # Fixed margins: a layout engine takes many seconds over this many panels.
    width, height = max(2.5 * columns, 4) + 0.7, 2.5 * len(rows) + 0.9
    figure = Figure(figsize=(width, height))
    margins = {"left": 1 / width, "right": 1 - 0.2 / width, "top": 1 - 1 / height, "bottom": 0.65 / height}
    grid = figure.add_gridspec(len(rows), columns, wspace=0.4, hspace=0.7, **margins)
    for row, (contest, own) in enumerate(rows.items()):
        for column, each in enumerate(own):
            axes = figure.add_subplot(grid[row, column])
            axes.set_title(_wrapped(each.label, 34), fontsize=8, parse_math=False)
            axes.tick_params(labelsize=8)
            if not column:
                axes.set_ylabel(contest, fontweight="bold")
            if each.runs:
                draw(axes, each.runs)
    figure.supxlabel(caption, fontsize=9, y=0.1 / height)
    return figure


def _draw_losses(axes: Axes, runs: Runs) -> None:
    for name, colour in zip(("train_loss", "validation_loss"), _COLOURS, strict=False):
        _draw_curves(axes, _curves(runs, name), colour)


def _draw_f1(axes: Axes, runs: Runs) -> None:
    _draw_curves(axes, _curves(runs, "validation_f1"), _COLOURS[2])


def _draw_curves(axes: Axes, curves: list[list[float]], colour: str) -> None:
    for curve in curves:
        marker = "." if len(curve) < 12 else ""
        axes.plot(range(1, len(curve) + 1), curve, color=colour, marker=marker, linewidth=1, alpha=0.7)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _curves(runs: Runs, name: str) -> list[list[float]]:
    """A gap where an epoch does not have the figure."""
    epochs = [result.details.get("epochs", ()) for result in runs.results]
    return [np.array([epoch.get(name) for epoch in each], dtype=float).tolist() for each in epochs]


def _draw_confusion(axes: Axes, runs: Runs) -> None:
    counts = np.sum([result.scores.confusion for result in runs.results], axis=0)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (true, predicted), share in np.ndenumerate(shares):
        text, colour = f"{share:.0%}\n{counts[true, predicted]:,}", "white" if share > 0.55 else "black"
        axes.text(predicted, true, text, ha="center", va="center", fontsize=8, color=colour)
    classes = list(runs.results[0].scores.per_class)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes, rotation=90, va="center")


def _draw_sizes(axes: Axes, found: Sequence[Found]) -> None:
    def draw(points: dict[int, Score | None], label: str, colour: str, line: str) -> None:
        if scores := {percent: score for percent, score in sorted(points.items()) if score}:
            means = [score.mean for score in scores.values()]
            axes.plot(list(scores), means, line, color=colour, label=_wrapped(label, 36))
            for percent, score in scores.items():
                face = _face(score.seeds, colour)
                axes.errorbar(
                    percent, score.mean, score.std, fmt="o", ms=5, capsize=2, color=colour, mfc=face
                )

    def percent(each: Found) -> int:
        return get_config(each.cell.config).percent

    real = " (real sound)" if found[0].cell.audio else ""
    draw({percent(each): _published(each) for each in found}, f"published{real}", _GREY, "--")
    for index, (label, own) in enumerate(_grouped(found, lambda each: each.label).items()):
        draw({percent(each): each.score for each in own}, label, _COLOURS[index % len(_COLOURS)], "-")
    ticks = sorted(set(map(percent, found)))
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick}%" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.grid(alpha=0.3)


def _published(found: Found) -> Score | None:
    row = found.slot.beside
    score = published(row.macro.f1 if row and row.macro else None)
    return score if isinstance(score, Score) else None


def _face(seeds: int | None, colour: str) -> str:
    return "white" if seeds and seeds < SEEDS_TO_RANK else colour


def _wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, break_on_hyphens=False)


def _grouped(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
