"""From a request to a plan. All bad input is refused here, before anything is trained or written."""

import math
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from pllbench.data.catalogue import CATALOGUE, PAPER_SETS
from pllbench.data.dataset import DatasetInfo
from pllbench.data.store import BUILT_IN, DataStore
from pllbench.errors import InputError
from pllbench.experiments.candidate_settings import resolve_candidates
from pllbench.experiments.learners import make_learner, stated_overrides
from pllbench.experiments.method_settings import IMAGE_KEYS
from pllbench.experiments.protocol import Protocol, Section, load_protocol
from pllbench.experiments.protocol_tables import protocol_tables
from pllbench.experiments.request import Overrides, Request, parse_overrides
from pllbench.experiments.rows import ROWS, Row, add_row
from pllbench.experiments.runs import Run, TrialSpec
from pllbench.experiments.sampling import make_sampling
from pllbench.methods.external import names_a_file
from pllbench.own_code import OwnCodeError, own_code
from pllbench.results.plan import NATURAL, Cell, DatasetFacts, Plan, PlannedRun, TuningFacts

ALL = "all"


@dataclass(frozen=True)
class Planned:
    plan: Plan
    cells: list[list[Run]]  # The runs of each distinct cell.
    notices: list[str]
    protocol: Protocol  # With the rows of the request's own methods.
    methods: tuple[str, ...]  # The request's, as names of those rows.
    failures: dict[str, str] = field(default_factory=dict)  # Rows left out, each with the traceback of its code.


def make_plan(request: Request, store: DataStore, protocol: Protocol | None = None) -> Planned:
    """A cluster job passes the protocol as it was submitted, so that it reads neither that file nor a method's."""
    protocol, methods = _with_methods(request, store, protocol)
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
    failures: dict[str, str] = {}
    cells = [
        cell
        for data, section in zip(datasets, sections, strict=True)
        for cell in _cells_of(
            data, section, _rows_of(methods, section, protocol), request, protocol, overrides, failures
        )
    ]
    if not cells:
        raise OwnCodeError("\n".join(dict.fromkeys(failures.values())))
    _check_overrides_apply(overrides, [protocol.rows[name] for name in (*(c.method for c, _ in cells), *failures)])
    _check_image_keys(overrides, datasets)
    notices += _layout_notices(cells)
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
    distinct = list({cell.fingerprint: runs for cell, runs in cells}.values())
    return Planned(plan, distinct, notices, protocol, methods, failures)


def _with_methods(request: Request, store: DataStore, protocol: Protocol | None) -> tuple[Protocol, tuple[str, ...]]:
    """Files and classes are loaded first, so that the protocol may name them. Other names may be its variants."""
    rows = dict(ROWS)
    texts = [
        each if isinstance(each, str) and not names_a_file(each) else add_row(each, rows) for each in request.methods
    ]
    protocol = protocol or load_protocol(request.protocol, store.resolve, rows)
    rows = dict(protocol.rows)
    methods = tuple(ALL if text.casefold() == ALL else add_row(text, rows) for text in texts or [ALL])
    return replace(protocol, rows=rows), methods


def _rows_of(methods: tuple[str, ...], section: Section, protocol: Protocol) -> list[Row]:
    names = (name for text in methods for name in (section.methods if text == ALL else [text]))
    return [protocol.rows[name] for name in dict.fromkeys(names)]


def _choose_datasets(request: Request, protocol: Protocol, store: DataStore, notices: list[str]) -> list[DatasetInfo]:
    if request.datasets:
        return [store.info(name) for name in dict.fromkeys(map(store.resolve, request.datasets))]
    listed, prepared = dict.fromkeys(protocol.datasets), store.names()
    ready, lacking = [name for name in listed if name in prepared], [name for name in listed if name not in prepared]
    if not ready:
        notices.append(f"None of the protocol's data sets is prepared, so this is a demo on {BUILT_IN}.")
    if lacking:
        command = "pllbench prepare" + ("" if set(lacking) <= set(PAPER_SETS) else f" --datasets {' '.join(lacking)}")
        notices.append(f"Not prepared, and left out: {', '.join(lacking)}. `{command}` fetches them.")
    return [store.info(name) for name in ready]


def _cells_of(
    data: DatasetInfo,
    section: Section,
    rows: list[Row],
    request: Request,
    protocol: Protocol,
    overrides: Overrides,
    failures: dict[str, str],
) -> Iterator[tuple[Cell, list[Run]]]:
    first_seed = protocol.seed if request.seed is None else request.seed
    seeds = range(first_seed, first_seed + (request.trials or section.trials))
    failures |= {row.name: row.failure for row in rows if row.failure}
    asked = [resolve_candidates(text) for text in [*(f"r={count}" for count in request.r), *request.candidates]]
    for candidates in [NATURAL] if data.kind == "real-world" else dict.fromkeys(asked or section.candidates):
        for row in (row for row in rows if not row.failure):
            sampling = make_sampling(data, "r=0" if row.role == "ceiling" else candidates, section)
            try:
                with own_code(f"{row.name} failed on {data.name}") if row.method.code_hash else nullcontext():
                    learner = make_learner(row, sampling, section, overrides)
            except OwnCodeError as error:
                failures.setdefault(row.name, str(error))
                continue
            folds = range(sampling.folds or 1)[: section.tested_folds]
            trials = [TrialSpec(sampling, seed, fold) for seed in seeds for fold in folds]
            runs = [Run(trial, learner, is_first=trial is trials[0]) for trial in trials]
            yield _describe_cell(row, candidates, runs, protocol, overrides), runs


def _check_overrides_apply(overrides: Overrides, rows: list[Row]) -> None:
    for method in overrides.by_method.keys() - {name for row in rows for name in (row.name, row.follows)}:
        raise InputError(f"--set names {method}, which is not among the methods to run. Add it to --methods.")


def _check_image_keys(overrides: Overrides, datasets: list[DatasetInfo]) -> None:
    if all(data.kind != "images" for data in datasets):
        for key in set(IMAGE_KEYS) & set(overrides.shared).union(*overrides.by_method.values()):
            raise InputError(f"--set names {key}, which changes images alone, and no set here has any. Leave it out.")


def _layout_notices(cells: list[tuple[Cell, list[Run]]]) -> list[str]:
    """Nothing is said of a method whose runs will show an exception."""
    obstacles = {
        (cell.method, layout.obstacle): None
        for cell, (run, *_) in cells
        if (layout := run.learner.layout) and layout.obstacle and not layout.failed
    }
    return [f"{method} cannot be stacked, so its models train singly: {obstacle}." for method, obstacle in obstacles]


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
        overrides=stated_overrides(row, sampling.data, overrides),
        note=method.note,
        developed_on=[CATALOGUE[name].title if name in CATALOGUE else name for name in method.developed_on],
        folds=sampling.folds,
        drawing=sampling.drawing,
        train_subset=sampling.train_subset,
        runs=[PlannedRun(run.trial.seed, run.trial.fold, run.key) for run in runs],
    )
