"""The notes under a table: why a cell lacks a figure or needs care, and why a pair lacks a test."""

from collections.abc import Callable, Sequence

from pllbench.reporting.captions import mark_legend
from pllbench.reporting.phrases import cell_names, counted, grouped, listed
from pllbench.reporting.ranks import block_names
from pllbench.reporting.report import Grid, Report, Total, scores_behind
from pllbench.reporting.scores import Score
from pllbench.reporting.table import BLANK
from pllbench.results.staleness import stale_lines

LONGEST_REASON = 300
COMPARED_VERSIONS = ("pllbench", "torch")


def accuracy_notes(report: Report, grids: Sequence[Grid]) -> list[str]:
    shown = [score for grid in grids for score in grid.scores.values()]
    statuses, methods = {score.status for score in shown}, {score.cell.method for score in shown}
    stale = "stale: out of date, and left out of every comparison. pllbench status gives the commands that renew it."
    legend = {
        "(k/n): partial, only k of the n planned runs gave a figure.": "partial" in statuses,
        "missing: planned, but with no result yet.": "missing" in statuses,
        stale: "stale" in statuses,
        f"{BLANK}: the method was not planned for this data set.": (
            len(shown) < sum(len(grid.datasets) for grid in grids) * len(methods)
        ),
    }
    notes = mark_legend(report, shown) + [note for note, applies in legend.items() if applies]
    for describe in (_shortfall, lambda score: score.lack, _caveat):
        notes += _remarks(report, grids, describe)
    notes += mismatch_notes(report, grids) + version_notes(report, grids)
    untested = [
        grid.scores[place]
        for grid in grids
        for place, comparison in grid.comparisons.items()
        if comparison.outcome == "untested" and grid.scores[place].values
    ]
    if untested:
        reference, cells = report.method_titles[report.reference], cell_names(report, untested, len(grids) > 1)
        notes.append(f"Not tested, with fewer than two runs paired with {reference}'s: {cells}.")
    return notes


def _remarks(report: Report, grids: Sequence[Grid], describe: Callable[[Score], str]) -> list[str]:
    return [
        f"{cell_names(report, scores, with_setting=len(grids) > 1)}: {remark}."
        for remark, scores in grouped(scores_behind(grids), describe).items()
    ]


def win_tie_loss_notes(report: Report, total: Total) -> list[str]:
    covered = listed(map(report.dataset_title, total.datasets))
    if any(grid.datasets != total.datasets for grid in total.grids):
        covered = block_names(report, [(dataset, grid.setting) for grid in total.grids for dataset in grid.datasets])
    notes = [f"The counts cover {covered}."]
    if any(tally["untested"] for tally in total.tallies.values()):
        notes.append("(k): k more comparisons are untested, with fewer than two paired runs. They are not ties.")
    if any(score.status == "partial" for score in scores_behind(total.grids)):
        notes.append("Some cells have fewer runs than planned: see the tables of results.")
    if any(score.stale for score in scores_behind(total.grids)):
        notes.append("Stale cells are untested: see the tables of results.")
    return notes + mismatch_notes(report, total.grids) + version_notes(report, total.grids)


def report_warnings(report: Report) -> list[str]:
    """What a user must hear of whatever the format."""
    stale = stale_lines(report.experiment, (score.cell for score in scores_behind(report.grids)))
    notes = mismatch_notes(report, report.grids) + version_notes(report, report.grids)
    notes += _remarks(report, report.grids, lambda score: score.lack)
    return [*notes, "\n".join(stale)] if stale else notes


def version_notes(report: Report, grids: Sequence[Grid]) -> list[str]:
    """One for each library whose version differs among the runs. The cells of the commonest go unnamed."""
    notes = []
    for library in COMPARED_VERSIONS:
        users: dict[str, list[Score]] = {}  # Once for each run.
        for score in scores_behind(grids):
            for record in score.measured.values():
                versions = record.environment.get("versions")
                if isinstance(versions, dict) and library in versions and not score.is_external:
                    users.setdefault(str(versions[library]), []).append(score)
        if len(users) > 1:
            usual, *others = sorted(users, key=lambda version: -len(users[version]))
            parts = (
                f"{version} in {counted(len(own), 'run')} ({cell_names(report, own, with_setting=len(grids) > 1)})"
                for version in others
                if (own := users[version])
            )
            notes.append(f"Mixed versions of {library}: {listed([*parts, f'{usual} in the rest'])}.")
    return notes


def mismatch_notes(report: Report, grids: Sequence[Grid]) -> list[str]:
    """One note if any runs could not be paired with the reference's, and otherwise none."""
    found = [
        (grid.scores[place], comparison.mismatched)
        for grid in grids
        for place, comparison in grid.comparisons.items()
        if comparison.mismatched
    ]
    if not found:
        return []
    runs = counted(sum(number for _, number in found), "run")
    cells = cell_names(report, [score for score, _ in found], with_setting=len(grids) > 1)
    reference = report.method_titles[report.reference]
    return [f"Not paired with {reference}, because the data, splits or candidate sets differ: {runs} of {cells}."]


def _shortfall(score: Score) -> str:
    if score.stale:
        return f"stale, as {score.stale}"
    if score.set_aside:
        declined = f"{len(score.refusals)} of {score.planned} runs were declined"
        return f"not applicable as a whole, since {declined}{_first_reason(score.refusals)}"
    if score.missing == score.planned:
        return ""  # The legend says it all.
    parts = [
        (len(score.refusals), f"not applicable{_first_reason(score.refusals)}"),
        (len(score.failures), f"failed{_first_reason(score.failures)}"),
        (score.missing, "missing"),
    ]
    return ", ".join(
        what if number == score.planned else f"{number} of {score.planned} runs {what}"
        for number, what in parts
        if number
    )


def _caveat(score: Score) -> str:
    if not (caveats := score.caveats):
        return ""
    return f"a caveat in {len(caveats)} of {counted(score.planned, 'run')}{_first_reason(caveats)}"


def _first_reason(reasons: list[str]) -> str:
    reason = next(filter(None, reasons), "").rstrip(". ")
    if len(reason) > LONGEST_REASON:
        reason = reason[:LONGEST_REASON] + "..."
    return f" ({reason})" if reason else ""
