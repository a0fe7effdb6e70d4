"""An experiment's scores and comparisons, narrowed to what the user asked for. Every format is written from this."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pllbench.candidates.setting import NATURAL
from pllbench.errors import InputError
from pllbench.names import loose, resolve_name
from pllbench.reporting.metrics import ACCURACY, Metric, default_metric
from pllbench.reporting.scores import Comparison, Score, compare, score_cell
from pllbench.reporting.setting_words import is_counted
from pllbench.reporting.statistics import LEVEL, Outcome, holm_adjusted
from pllbench.results.experiment import Experiment
from pllbench.results.plan import Cell, Position, Role
from pllbench.results.record import Record

DEFAULT_REFERENCE = "terial"


@dataclass(frozen=True)
class Grid:
    """The rows and columns of one candidate setting."""

    setting: str
    datasets: list[str]
    methods: list[str]
    scores: dict[tuple[str, str], Score]  # By data set and method. A pair that was never planned is absent.
    reference_scores: list[Score]  # Here even where the reference is not among the rows.
    comparisons: dict[tuple[str, str], Comparison]  # Of each score but the reference's and a ceiling's, keyed alike.

    def tally(self, method: str) -> Counter[Outcome]:
        """The reference's outcomes against a method: one for each data set, whether or not both ran on it."""
        return Counter(self.comparisons.get((dataset, method), Comparison()).outcome for dataset in self.datasets)

    def is_best(self, score: Score) -> bool:
        """Among the comparators. Means that print alike are tied."""
        column = [rival for method in self.methods if (rival := self.scores.get((score.cell.dataset, method)))]
        rivals = [rival for rival in column if rival.cell.role == "comparator"]
        if score.mean is None or score.cell.role != "comparator":
            return False
        if len(rivals) == 1 and any(other.cell.role == "control" for other in column):
            return False  # Bold would say that the method beats its own ablations.
        best = max if score.metric.higher_is_better else min
        return round(score.mean, 2) == best(round(rival.mean, 2) for rival in rivals if rival.mean is not None)

    def narrowed(self, keep: Callable[[Cell], bool]) -> "Grid":
        scores = {place: score for place, score in self.scores.items() if keep(score.cell)}
        datasets = list(dict.fromkeys(dataset for dataset, _ in scores))
        return Grid(
            self.setting,
            datasets,
            [method for method in self.methods if any((dataset, method) in scores for dataset in datasets)],
            scores,
            [score for score in self.reference_scores if score.cell.dataset in datasets],
            {place: comparison for place, comparison in self.comparisons.items() if place in scores},
        )

    def of_role(self, role: Role) -> "Grid":
        return self.narrowed(lambda cell: cell.role == role)


@dataclass(frozen=True)
class Total:
    """Outcomes over several candidate settings."""

    grids: list[Grid]
    datasets: list[str]
    tallies: dict[str, Counter[Outcome]]  # By comparator.


@dataclass(frozen=True)
class Report:
    experiment: Experiment
    reference: str  # Empty in an experiment that has nothing but a ceiling.
    method_titles: dict[str, str]  # Of the whole experiment, those chosen first.
    datasets: list[str]  # Those chosen, in their order.
    grids: list[Grid]
    holm: bool = False
    published: bool = False
    extras: Collection[str] = ()
    metric: Metric | None = None  # Unless one was chosen, each data set has its default.
    latex_titles: Collection[str] = ()  # Those of `method_titles` that are LaTeX already.

    @property
    def is_of_accuracy(self) -> bool:
        return self.metric in (None, ACCURACY)

    def keyed(self, key: str) -> str:
        """Keeps the labels and files of two metrics' tables apart."""
        if self.metric is None or self.is_of_accuracy:
            return key
        return f"{self.metric.name}-{key.removeprefix('accuracy-')}"

    def shown_datasets(self) -> list[str]:
        return [name for name in self.datasets if any(name in grid.datasets for grid in self.grids)]

    def base_title(self, cell: Cell) -> str:
        """The title of a cell's method, or of the method that it varies, which need not be in the experiment."""
        return self.method_titles.get(cell.variant_of, cell.variant_of.upper()) or cell.title

    def dataset_title(self, name: str) -> str:
        return self.experiment.datasets[name].title

    def is_development_set(self, score: Score) -> bool:
        """Whether the method's defaults were chosen on the data set of this score."""
        facts, cell = self.experiment.datasets[score.cell.dataset], score.cell
        return facts.title in cell.developed_on and (cell.is_users or not facts.is_users)

    def comparators(self, grids: Sequence[Grid]) -> list[str]:
        present = {method for grid in grids for method in grid.methods} - {self.reference}
        return [method for method in self.method_titles if method in present]

    def counted_grids(self) -> list[Grid]:
        """Without controls and ceilings: what counts and ranks rest on."""
        return [counted for grid in self.grids if (counted := grid.of_role("comparator")).scores]

    def total(self) -> Total:
        """Over every r."""
        return self._total([grid for grid in self.counted_grids() if is_counted(grid.setting)])

    def other_total(self) -> Total:
        """Over the other generated settings."""
        generated = (grid for grid in self.counted_grids() if grid.setting != NATURAL)
        return self._total([grid for grid in generated if not is_counted(grid.setting)])

    def natural_total(self) -> Total:
        return self._total([grid for grid in self.counted_grids() if grid.setting == NATURAL])

    def _total(self, grids: list[Grid]) -> Total:
        covered = {dataset for grid in grids for dataset in grid.datasets}
        return Total(
            grids,
            [dataset for dataset in self.datasets if dataset in covered],
            {method: sum((grid.tally(method) for grid in grids), Counter()) for method in self.comparators(grids)},
        )


def build_report(
    experiment: Experiment,
    read_record: Callable[[str], Record | None],
    reference: str | None = None,
    methods: Sequence[str] = (),
    datasets: Sequence[str] = (),
    metric: Metric | None = None,
) -> Report:
    """Names are as the user typed them. Without a reference it is TERIAL, or else the first comparator shown."""
    titles = {cell.method: cell.title for cell in experiment.cells}
    method_titles = {method: titles[method] for method in experiment.methods}
    rows = choose_names(methods, method_titles, "method")
    method_titles = {method: titles[method] for method in rows} | method_titles
    columns = choose_names(datasets, {name: facts.title for name, facts in experiment.datasets.items()}, "data set")
    roles = {cell.method: cell.role for cell in experiment.cells}
    if reference is not None:
        reference = _resolve(reference, method_titles, "reference method")
        if roles[reference] == "ceiling":
            raise InputError(
                f"'{reference}' is trained on true labels, so nothing is tested against it. Choose another --reference."
            )

    stale = {position: found.reason for position, found in experiment.stale.items()}
    metrics = {name: metric or default_metric(facts) for name, facts in experiment.datasets.items()}
    scores = {
        cell.position: score_cell(cell, read_record, stale.get(cell.position, ""), metrics[cell.dataset])
        for cell in experiment.cells
    }
    if all(score.missing == score.planned for score in scores.values()):
        raise InputError(
            f"Experiment '{experiment.name}' has no results yet. "
            "Give its `pllbench run` command again, or wait for a run to finish."
        )
    shown = {method for dataset, _, method in scores if dataset in columns and method in rows}
    if not shown:
        raise InputError(
            f"Experiment '{experiment.name}' has none of those methods on those data sets. "
            "Widen --methods or --datasets, or add them with `pllbench run`."
        )
    if reference is None:
        eligible = [method for method in experiment.methods if roles[method] != "ceiling"]
        eligible.sort(key=lambda method: (method != DEFAULT_REFERENCE, method not in shown, roles[method] == "control"))
        reference = next(iter(eligible), "")
    grids = (_grid(setting, columns, rows, reference, scores) for setting in experiment.candidate_settings)
    return Report(experiment, reference, method_titles, columns, [grid for grid in grids if grid.scores], metric=metric)


def scores_behind(grids: Sequence[Grid]) -> list[Score]:
    """The rows' scores, and the reference's, on which the marks rest even where it is not a row."""
    scores = (score for grid in grids for score in (*grid.scores.values(), *grid.reference_scores))
    return list({score.cell.position: score for score in scores}.values())


def users_method(report: Report) -> str | None:
    """The row that is likeliest to be the user's contribution: no variant, and trained here if there is a choice."""
    own = [score.cell for grid in report.grids for score in grid.scores.values() if score.cell.is_users]
    order = list(report.method_titles)
    own.sort(key=lambda cell: (bool(cell.variant_of), cell.family == "external", order.index(cell.method)))
    return own[0].method if own else None


def with_holm(report: Report) -> Report:
    """A family is the tested comparators of one column. Controls belong to none, and keep their plain tests."""
    grids = []
    for grid in report.grids:
        comparisons = dict(grid.comparisons)
        for dataset in grid.datasets:
            family = {
                place: comparison.p_value
                for place, comparison in grid.comparisons.items()
                if place[0] == dataset and comparison.p_value is not None and grid.scores[place].cell.role != "control"
            }
            for place, p_holm in zip(family, holm_adjusted([*family.values()]), strict=True):
                outcome = comparisons[place].outcome if p_holm < LEVEL else "tie"
                comparisons[place] = replace(comparisons[place], outcome=outcome, p_holm=p_holm)
        grids.append(replace(grid, comparisons=comparisons))
    return replace(report, grids=grids, holm=True)


def _grid(setting: str, columns: list[str], rows: list[str], reference: str, scores: Mapping[Position, Score]) -> Grid:
    shown = {
        (dataset, method): score
        for dataset in columns
        for method in rows
        if (score := scores.get((dataset, setting, method)))
    }
    datasets = list(dict.fromkeys(dataset for dataset, _ in shown))
    methods = {method for _, method in shown}
    references = {dataset: score for dataset in datasets if (score := scores.get((dataset, setting, reference)))}
    comparisons = {
        (dataset, method): compare(references[dataset], score) if dataset in references else Comparison()
        for (dataset, method), score in shown.items()
        if method != reference and score.cell.role != "ceiling"
    }
    return Grid(setting, datasets, [row for row in rows if row in methods], shown, [*references.values()], comparisons)


def choose_names(typed: Iterable[str], titles: Mapping[str, str], what: str) -> list[str]:
    """The names meant, in the order typed. None, or `all`, means every one in table order."""
    chosen: list[str] = []
    for text in typed:
        chosen.extend(titles if loose(text) == "all" and text not in titles else [_resolve(text, titles, what)])
    return list(dict.fromkeys(chosen or titles))


def _resolve(text: str, titles: Mapping[str, str], what: str) -> str:
    return resolve_name(text, titles, what, {title: name for name, title in titles.items()})
