"""Which pairs of cells can be compared, and the test of those that can."""

from dataclasses import dataclass, replace

from pllbench.reporting.frame import Score
from pllbench.reporting.metrics import Metric
from pllbench.reporting.statistics import Outcome, paired_test
from pllbench.results.plan import Cell
from pllbench.results.record import Record

SWEPT = "the reference is one value of a sweep, picked on test rows"
AT_CHANCE = "a row at or below chance is no evidence"
UNEQUAL_TUNING = "the tuning budgets or criteria differ"
OTHER_PROBLEMS = "the data, splits or candidate sets differ"
COPIES = "the repeats are copies of one result"
TOO_FEW = "fewer than two runs are paired"


@dataclass(frozen=True)
class Comparison:
    reference: Score | None = None
    outcome: Outcome = "untested"  # The reference's.
    cause: str = TOO_FEW  # Of its being untested.
    p_value: float | None = None
    pairs: int = 0
    mismatched: int = 0  # Trials that both methods have, but on different data, splits or candidate sets.
    corrected: bool = False
    p_holm: float | None = None  # Where it is set, it decided the outcome.


def obstacle(ours: Score, theirs: Score) -> str:
    """Say why a cell cannot be set against another of its block, or return "". Tests and ranks both go by this."""
    shared = [(record, theirs.measured[trial]) for trial, record in ours.measured.items() if trial in theirs.measured]
    if ours.cell.is_swept:
        return SWEPT
    cells = ours.cell, theirs.cell
    if needs_parity(*cells) and any(cell.tuning for cell in cells) and equal_tuning(*cells)[2]:
        return UNEQUAL_TUNING
    if theirs.is_at_chance:
        return AT_CHANCE
    if shared and all(_problem(first) != _problem(second) for first, second in shared):
        return OTHER_PROBLEMS
    return ""


def compare(ours: Score, theirs: Score, is_plain: bool) -> Comparison:
    """Test the reference's cell against another of its block."""
    shared = [(record, theirs.measured[trial]) for trial, record in ours.measured.items() if trial in theirs.measured]
    pairs = [(first, second) for first, second in shared if _problem(first) == _problem(second)]
    distinct = {(_result(first), _result(second)): (first, second) for first, second in pairs}.values()
    untested = Comparison(ours, pairs=len(pairs), mismatched=len(shared) - len(pairs))
    cause = obstacle(ours, theirs) if shared else TOO_FEW
    if cause or len(distinct) < 2:
        return replace(untested, cause=cause or (COPIES if len(pairs) > 1 else TOO_FEW))
    metric = ours.metric
    overlap = fold_overlap(metric, ours.cell.folds) if ours.cell.folds and not is_plain else 0.0
    gaps = [metric.sign * float((metric.read(first) or 0) - (metric.read(second) or 0)) for first, second in distinct]
    record = pairs[0][0]
    rows = record.train_examples if metric.on_training_rows else record.total or record.covering_total
    outcome, p_value = paired_test(gaps, overlap, step=1 / rows)
    if outcome == "win" and ours.is_at_chance:
        return replace(untested, cause=AT_CHANCE)
    return replace(untested, outcome=outcome, cause="", p_value=p_value, corrected=overlap > 0)


def fold_overlap(metric: Metric, folds: int) -> float:
    """Return Nadeau and Bengio's term: the number of rows that a fold measures, over that of its other rows."""
    return folds - 1 if metric.on_training_rows else 1 / (folds - 1)


def equal_tuning(*cells: Cell) -> tuple[int, str, list[Cell]]:
    """Return a budget and a criterion that would make the cells comparable, and those of them that lack it."""
    tunings = [cell.tuning for cell in cells if cell.tuning]
    budget = max(tuning.budget for tuning in tunings)
    criterion = min((tuning.criterion for tuning in tunings), key=lambda name: name == "oracle")
    lacking = [
        cell for cell in cells if (cell.tuning and cell.tuning.criterion != criterion) or cell.could_search_more(budget)
    ]
    return budget, criterion, lacking


def needs_parity(ours: Cell, theirs: Cell) -> bool:
    """Tell whether two cells must be tuned alike. A method and its variant need not, nor a row from `score`."""
    is_variant = ours.variant_of == theirs.method or theirs.variant_of == ours.method
    return not is_variant and "external" not in (ours.family, theirs.family)


def _problem(record: Record) -> tuple[str, str, str]:
    return record.identity.data_hash, record.split_hash, record.candidates_hash


def _result(record: Record) -> tuple:
    """Return what two runs share if one only repeats the other, as with a deterministic method on a fixed split."""
    counts = record.correct, record.covered, record.recovered_correct
    return _problem(record), counts, *record.measures.values(), *(record.curve.loss if record.curve else ())
