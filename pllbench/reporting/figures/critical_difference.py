"""Average ranks with Nemenyi's critical difference, in Demšar's diagram."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from scipy.stats import studentized_range

from pllbench.reporting.figures.canvas import finish, new_figure, plain
from pllbench.reporting.figures.request import Drawings, FigureRequest, NotDrawable, by_extending
from pllbench.reporting.figures.series import label, mark_notes
from pllbench.reporting.phrases import block_names, counted, metric_title
from pllbench.reporting.ranks import rank_methods
from pllbench.reporting.statistics import LEVEL

# Vertical distances, in inches.
LINE = 0.115
BAR = 0.06
HEAD = 0.42


def draw(request: FigureRequest) -> Drawings:
    report = request.report
    ranking = rank_methods(report)
    scores = report.by_method(ranking.scores)
    if len(ranking.averages) < 2 or len(ranking.blocks) < 2:
        lack = "It needs two comparators that are complete in two blocks (a data set under a candidate setting)."
        advice = by_extending("--methods all --datasets digits --r 3 5 7")
        raise NotDrawable(" ".join([lack, *ranking.notes, advice]))
    ranks = list(ranking.averages.values())
    critical = nemenyi_difference(len(ranks), len(ranking.blocks))
    bars = alike_groups(ranks, critical)
    names = []
    for index, (method, rank) in enumerate(ranking.averages.items()):
        parts = [label(report.titles[method], scores[method]), f"({rank:.2f})"]
        names.append(plain(" ".join(parts if index < len(ranks) / 2 else reversed(parts)), 18))
    row = LINE * max(len(name.splitlines()) for name in names) + 0.02
    top = BAR * (len(bars) + 2)
    depth = top + row * (math.ceil(len(ranks) / 2) - 0.5)

    figure = new_figure(f"Average rank over {counted(len(ranking.blocks), 'block')}", HEAD + depth + 0.1)
    axes = figure.subplots()
    axes.set_axis_off()
    right = _scale(axes, len(ranks), critical)
    axes.set(xlim=(1, right), ylim=(depth, -HEAD))
    for index, (method, name, rank) in enumerate(zip(ranking.averages, names, ranks, strict=True)):
        on_left = index < len(ranks) / 2
        height, edge = top + row * (index if on_left else len(ranks) - 1 - index), 1 if on_left else right
        axes.plot([rank, rank, edge], [0, height, height], color="0.35", linewidth=0.6, clip_on=False)
        axes.annotate(
            name,
            (edge, height),
            (-2 if on_left else 2, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
            size=6.5,
            weight="bold" if method == report.reference else "normal",
            annotation_clip=False,
        )
    for index, ends in enumerate(bars, 1):
        axes.plot(ends, [BAR * index] * 2, "s-", color="black", linewidth=2, markersize=1.5, clip_on=False)

    notes = [
        f"Ranks by {metric_title(ranking.scores)}; 1 is the best.",
        f"A bar joins methods within the critical difference, CD (Nemenyi test at {LEVEL}).",
        ranking.verdict,
        f"Blocks: {block_names(ranking.scores)}.",
        *ranking.notes,
        *mark_notes(report, ranking.scores),
    ]
    yield "critical-difference", finish(figure, notes)


def nemenyi_difference(methods: int, blocks: int) -> float:
    quantile = float(studentized_range.ppf(1 - LEVEL, methods, math.inf)) / math.sqrt(2)
    return quantile * math.sqrt(methods * (methods + 1) / (6 * blocks))


def alike_groups(ranks: Sequence[float], critical: float) -> list[tuple[float, float]]:
    """Return the ends of each longest stretch of ascending ranks that spans less than the critical difference."""
    groups: list[tuple[float, float]] = []
    for first, rank in enumerate(ranks):
        near = [other for other in ranks[first + 1 :] if other - rank < critical]
        if near and not (groups and near[-1] <= groups[-1][1]):
            groups.append((rank, near[-1]))
    return groups


def _scale(axes: Axes, methods: int, critical: float) -> float:
    """Draw the axis of ranks with the critical difference above it, and return the right end of the longer."""
    line: dict[str, Any] = {"color": "black", "linewidth": 0.7, "clip_on": False}
    axes.plot([1, methods], [0, 0], **line)
    axes.vlines(range(1, methods + 1), -0.04, 0, **line)
    for rank in range(1, methods + 1, math.ceil(methods / 8)):
        axes.text(rank, -0.06, str(rank), ha="center", va="bottom", size=6.5)
    axes.plot([1, 1 + critical], [-0.25, -0.25], marker="|", **line)
    axes.text(1 + critical / 2, -0.28, f"CD = {critical:.2f}", ha="center", va="bottom", size=6.5)
    return max(methods, 1 + critical)
