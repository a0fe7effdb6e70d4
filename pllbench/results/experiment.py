"""An experiment: the plans stored under one name, merged into the cells of its tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pllbench.candidates.setting import CandidateSetting
from pllbench.results.plan import Cell, DatasetFacts, Plan, PlannedRun, Position, ProtocolTable, StaleCell


class PlannedCell(NamedTuple):
    """A cell as its latest command left it, beside the plan of that command."""

    cell: Cell
    plan: Plan
    base: Cell | None = None  # For a variant: the cell of the method that it varies, as that command left it.


@dataclass(frozen=True)
class Experiment:
    name: str
    runs_dir: Path
    overrides: dict[str, Any]
    datasets: dict[str, DatasetFacts]  # In table order, like `methods`, `candidate_settings` and `cells`.
    methods: list[str]
    candidate_settings: list[str]
    cells: list[Cell]  # Each with its runs ordered by seed, then fold.
    lacking_tables: list[ProtocolTable]
    planned: dict[Position, PlannedCell]  # The oldest first.
    stale: dict[Position, StaleCell]
    plans: Sequence[Plan]  # The oldest first.


def merge_plans(plans: Sequence[Plan], runs_dir: Path, data_hashes: Mapping[str, str]) -> Experiment:
    """Merge plans into an experiment.

    The latest settings of a cell replace earlier ones; trials planned under those same settings add up.
    `data_hashes` are those of the data sets as they are now, where that is known.
    """
    plans = sorted(plans, key=lambda plan: plan.created_ns)
    # The layout and the overrides are those of `run` commands: `score` only adds cells.
    training = [plan for plan in plans if any(cell.family != "external" for cell in plan.cells)]
    latest = (training or plans)[-1]
    facts = {dataset.name: dataset for plan in plans for dataset in plan.datasets}
    planned, runs = _replay(plans, trained={cell.method for plan in training for cell in plan.cells})
    planned = {position: each for position, each in planned.items() if each.cell.dataset in facts}

    # Under one --name, plans may differ in their overrides. Those that not every cell has are stated per cell.
    given = {position: plan.overrides for position, (cell, plan, _) in planned.items() if cell.family == "deep"}
    shared = {key: value for key, value in latest.overrides.items() if all(g.get(key) == value for g in given.values())}
    current = {}
    for position, (cell, *_) in planned.items():
        own = {key: value for key, value in given.get(position, {}).items() if key not in shared} | cell.overrides
        current[position] = cell.model_copy(update={"overrides": own, "runs": sorted(runs[position][cell.fingerprint])})

    present = {cell.dataset for cell in current.values()}
    datasets = _ordered((name for name in facts if name in present), latest.dataset_order)
    every_method = [*(cell.method for plan in plans for cell in plan.cells), *(c.method for c in current.values())]
    methods = _ordered((cell.method for cell in current.values()), [*latest.method_order, *every_method])
    settings = sorted(
        {cell.candidates for cell in current.values()}, key=lambda text: CandidateSetting.read(text).order
    )
    cells = [
        kept
        for setting in settings
        for dataset in datasets
        for method in methods
        if (kept := current.get((dataset, setting, method)))
    ]
    return Experiment(
        latest.experiment,
        runs_dir,
        shared,
        {name: facts[name] for name in datasets},
        methods,
        settings,
        cells,
        [table for table in latest.protocol_tables if table.candidates not in settings],
        planned,
        _stale_cells(planned, latest, data_hashes),
        plans,
    )


def _replay(
    plans: Sequence[Plan], trained: set[str]
) -> tuple[dict[Position, PlannedCell], dict[Position, dict[str, set[PlannedRun]]]]:
    """Return the cells that the commands have left, and the runs at each position by fingerprint."""
    planned: dict[Position, PlannedCell] = {}
    runs: dict[Position, dict[str, set[PlannedRun]]] = defaultdict(lambda: defaultdict(set))
    for plan in plans:
        # An edited flip matrix is another candidate setting, whose cells take the place of those from before.
        if redrawn := {_matrix_place(cell) for cell in plan.cells} - {None}:
            planned = {position: each for position, each in planned.items() if _matrix_place(each.cell) not in redrawn}
        for cell in (_set_apart(cell, trained) for cell in plan.cells):
            planned.pop(cell.position, None)
            planned[cell.position] = PlannedCell(cell, plan)
            runs[cell.position][cell.fingerprint].update(cell.runs)
        for cell in plan.cells:
            if base := base_of(cell, planned):
                planned[cell.position] = PlannedCell(cell, plan, base.cell)
        for cell in (_set_apart(cell, trained) for cell in plan.narrowed):
            seeds = set(cell.seeds)
            for own in runs[cell.position].values():
                own -= {run for run in own if run.seed not in seeds}
    return {position: each for position, each in planned.items() if runs[position][each.cell.fingerprint]}, runs


def base_of(cell: Cell, planned: Mapping[Position, PlannedCell]) -> PlannedCell | None:
    """Return the cell that a variant varies, if the experiment has it."""
    return None if cell.role == "ceiling" else planned.get((cell.dataset, cell.candidates, cell.variant_of))


def _stale_cells(
    planned: dict[Position, PlannedCell], latest: Plan, data_hashes: Mapping[str, str]
) -> dict[Position, StaleCell]:
    """Return the cells that the latest `run` found stale, and those that the data or a newer cell has outdated."""
    found = {(each.position, each.fingerprint): each for each in latest.stale or []}
    stale: dict[Position, StaleCell] = {}
    versions: dict[tuple[str, bool], int] = {}  # Of the newest cell of each method, like `are_users`.
    are_users: dict[str, bool] = {}
    for position, (cell, *_) in reversed(planned.items()):
        verdict = found.get((position, cell.fingerprint)) or StaleCell.of(cell)
        changes, version = dict(verdict.changes), cell.identity.version
        if version and versions.setdefault((cell.identity.method, cell.is_users), version) != version:
            changes["version"] = f"it ran version {version} of the method, and newer cells another"
        if are_users.setdefault(cell.method, cell.is_users) != cell.is_users:
            changes["code"] = "newer cells have another method of that name"
        data_hash = cell.identity.data_hash + cell.identity.sampling.get("groups", "")
        if data_hash and data_hashes.get(cell.dataset) not in (None, data_hash):
            changes["data"] = "the data set has changed"
        if changes:
            stale[position] = verdict.model_copy(update={"changes": changes})
    for position, variant in planned.items():
        base = base_of(variant.cell, planned)
        if base and not {position, base.cell.position} & stale.keys() and _has_lost_its_base(variant, base):
            changes = {"base": f"{base.cell.method}, which it varies, now has other settings or another search"}
            stale[position] = StaleCell.of(variant.cell).model_copy(update={"changes": changes})
    return stale


def _has_lost_its_base(variant: PlannedCell, base: PlannedCell) -> bool:
    """Tell whether a variant now differs from its method in more than what it was meant to vary."""
    cell, then, now = variant.cell, variant.base, base.cell
    if variant.plan is base.plan:
        return False
    varied = {*cell.variant, *cell.overrides}
    if then and then in variant.plan.cells:
        varied = {*cell.variant, *(key for key, value in cell.settings.items() if then.settings.get(key) != value)}
    # A variant that starts from its method's search repeats that search, with the method's own values.
    unvaried = (cell.identity.tuning or {}).get("unvaried", {})
    ours = {key: value for key, value in cell.settings.items() if key not in varied} | unvaried
    if any(now.settings.get(key, value) != value for key, value in ours.items()):
        return True
    if any(key not in cell.settings for key in now.settings.keys() - varied):
        return True
    fixed = set() if unvaried else varied
    return then is not None and _search(now, fixed) not in (_search(then, fixed), _search(cell, fixed))


def _search(cell: Cell, fixed: set[str]) -> dict[str, Any] | None:
    """Return a cell's search as it would be with these keys fixed."""
    tuning = cell.identity.tuning or {}
    space = {key: values for key, values in tuning.get("space", {}).items() if key not in fixed}
    return tuning | {"space": space, "unvaried": {}} if space else None


def _matrix_place(cell: Cell) -> tuple[str, str, str, float, float] | None:
    if not cell.matrix:
        return None
    setting = CandidateSetting.read(cell.candidates)
    return cell.dataset, cell.method, cell.matrix, setting.noise, setting.imbalance


def _ordered(names: Iterable[str], preferred: list[str]) -> list[str]:
    present = dict.fromkeys(names)
    return [name for name in dict.fromkeys([*preferred, *present]) if name in present]


def _set_apart(cell: Cell, trained: set[str]) -> Cell:
    """Rename a scored row whose name a trained method has since taken."""
    if cell.family != "external" or cell.method not in trained:
        return cell
    return cell.model_copy(update={"method": f"{cell.method}-external", "title": f"{cell.title} (external)"})
