"""From a request to a plan. All bad input is refused here, before anything is trained or written."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pllbench.data.catalogue import CATALOGUE
from pllbench.data.dataset import DatasetInfo
from pllbench.data.store import BUILT_IN, DataStore
from pllbench.errors import InputError
from pllbench.experiments.candidate_settings import resolve_candidates
from pllbench.experiments.learners import make_learner, stated_overrides
from pllbench.experiments.protocol import Protocol, Section, load_protocol
from pllbench.experiments.protocol_tables import protocol_tables
from pllbench.experiments.request import Overrides, Request, parse_overrides
from pllbench.experiments.rows import Row, resolve_row
from pllbench.experiments.runs import Run, TrialSpec
from pllbench.experiments.sampling import make_sampling
from pllbench.results.plan import NATURAL, Cell, DatasetFacts, Plan, PlannedRun, TuningFacts

ALL = "all"


@dataclass(frozen=True)
class Planned:
    plan: Plan
    cells: list[list[Run]]  # The runs of each distinct cell.
    notices: list[str]


def make_plan(request: Request, store: DataStore) -> Planned:
    protocol = load_protocol(request.protocol, store.resolve)
    overrides = parse_overrides(request, protocol.rows)
    notices: list[str] = []
    datasets = _choose_datasets(request, protocol, store, notices)
    name = request.name or (protocol.name if datasets else "demo") + overrides.name_suffix
    if not datasets:
        datasets, request = [store.info(BUILT_IN)], replace(request, name=name)
    if (request.r or request.candidates) and all(data.kind == "real-world" for data in datasets):
        notices.append("Real-world sets keep their own candidates, so --r and --candidates change nothing here.")

    sections = [protocol.section(data.name, data.kind).model_copy(update=overrides.tuning) for data in datasets]
    if (request.select or request.strategy) and not any(section.tune for section in sections):
        raise InputError("--select and --strategy shape a search, and nothing is tuned here. Add --tune N.")
    cells = [
        cell
        for data, section in zip(datasets, sections, strict=True)
        for cell in _cells_of(data, section, request, protocol, overrides)
    ]
    _check_overrides_apply(overrides, [protocol.rows[cell.method] for cell, _ in cells])
    for data in datasets:
        store.verify(data.name)
    listed = [method for _, table in reversed(protocol.layers) for method in table.get("methods", [])]
    plan = Plan(
        experiment=name,
        created_ns=time.time_ns(),
        overrides=overrides.shared,
        method_order=list(dict.fromkeys([*listed, *protocol.rows])),
        dataset_order=list(dict.fromkeys([*protocol.datasets, *store.known_names()])),
        protocol_tables=protocol_tables(request, protocol, store, datasets),
        datasets=[DatasetFacts(**data.model_dump(), features=math.prod(data.shape)) for data in datasets],
        cells=[cell for cell, _ in cells],
    )
    # Cells may share their runs: the ceiling is the same at every r.
    return Planned(plan, list({cell.fingerprint: runs for cell, runs in cells}.values()), notices)


def _choose_datasets(request: Request, protocol: Protocol, store: DataStore, notices: list[str]) -> list[DatasetInfo]:
    if request.datasets:
        return [store.info(name) for name in dict.fromkeys(map(store.resolve, request.datasets))]
    listed, prepared = dict.fromkeys(protocol.datasets), store.names()
    ready, lacking = [name for name in listed if name in prepared], [name for name in listed if name not in prepared]
    if not ready:
        notices.append(f"None of the protocol's data sets is prepared, so this is a demo on {BUILT_IN}.")
    if lacking:
        notices.append(f"Not prepared, and left out: {', '.join(lacking)}. `pllbench prepare` fetches them.")
    return [store.info(name) for name in ready]


def _cells_of(
    data: DatasetInfo, section: Section, request: Request, protocol: Protocol, overrides: Overrides
) -> Iterator[tuple[Cell, list[Run]]]:
    first_seed = protocol.seed if request.seed is None else request.seed
    seeds = range(first_seed, first_seed + (request.trials or section.trials))
    texts = request.methods or [ALL]
    named = [section.methods if text.casefold() == ALL else [resolve_row(text, protocol.rows)] for text in texts]
    rows = [protocol.rows[name] for name in dict.fromkeys(name for names in named for name in names)]
    asked = [resolve_candidates(text) for text in [*(f"r={count}" for count in request.r), *request.candidates]]
    for candidates in [NATURAL] if data.kind == "real-world" else dict.fromkeys(asked or section.candidates):
        for row in rows:
            sampling = make_sampling(data, "r=0" if row.role == "ceiling" else candidates, section)
            learner = make_learner(row, data, sampling.candidates, section, overrides)
            trials = [TrialSpec(sampling, seed, fold) for seed in seeds for fold in range(sampling.folds or 1)]
            runs = [Run(trial, learner, is_first=trial is trials[0]) for trial in trials]
            yield _describe_cell(row, candidates, runs, protocol, overrides), runs


def _check_overrides_apply(overrides: Overrides, rows: list[Row]) -> None:
    for method in overrides.by_method.keys() - {name for row in rows for name in (row.name, row.follows)}:
        raise InputError(f"--set names {method}, which is not among the methods to run. Add it to --methods.")


def _describe_cell(row: Row, candidates: str, runs: list[Run], protocol: Protocol, overrides: Overrides) -> Cell:
    sampling, learner, method = runs[0].trial.sampling, runs[0].learner, row.method
    tuning = learner.tuning
    return Cell(
        dataset=sampling.data.name,
        candidates=candidates,
        method=row.name,
        title=row.title,
        role=row.role,
        variant_of=method.name if row.name != method.name else "",
        variant=row.variant,
        tuning=TuningFacts(**tuning.model_dump(), keys=sorted(tuning.space)) if tuning else None,
        family="deep" if learner.training else "classical",
        protocol=protocol.name,
        fingerprint=runs[0].fingerprint,
        settings=learner.resolved,
        overrides=stated_overrides(row, overrides),
        note=method.note,
        developed_on=[CATALOGUE[name].title if name in CATALOGUE else name for name in method.developed_on],
        folds=sampling.folds,
        train_subset=sampling.train_subset,
        runs=[PlannedRun(run.trial.seed, run.trial.fold, run.key) for run in runs],
    )
