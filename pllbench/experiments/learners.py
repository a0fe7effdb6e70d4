"""A row's settings and search on one problem, from its defaults, the protocol and the command line."""

from typing import Any

from pllbench.data.dataset import DatasetInfo
from pllbench.experiments.method_settings import TRAINING_KEYS, check_backbone, is_deep, split_settings
from pllbench.experiments.protocol import Section
from pllbench.experiments.request import Overrides
from pllbench.experiments.rows import ROWS, Row
from pllbench.experiments.runs import Learner
from pllbench.experiments.search import Tuning


def make_learner(row: Row, data: DatasetInfo, candidates: str, section: Section, overrides: Overrides) -> Learner:
    method, deep = row.method, is_deep(row.method)
    start = section.model_dump(include=set(TRAINING_KEYS)) if deep else {}
    start |= method.presets(data.name, data.kind == "images", candidates)
    fixed = {
        **_followed(row, section.settings),
        **section.settings.get(row.name, {}),
        **(overrides.shared if deep else {}),
        **_followed(row, overrides.by_method),
        **row.variant,
        **overrides.by_method.get(row.name, {}),
    }
    settings, training = split_settings(method, start | fixed, row.name)
    ranges = {
        **({key: values for key, values in section.search.items() if key in TRAINING_KEYS} if deep else {}),
        **method.search,
        **_followed(row, section.search),
        **section.search.get(row.name, {}),
    }
    space = {key: values for key, values in ranges.items() if key not in fixed and values != []}
    tuning = None
    if section.tune and space:
        tuning = Tuning(
            budget=section.tune,
            criterion=section.select,
            strategy=section.strategy,
            inner_folds=section.inner_folds,
            space=space,
        )
    if deep:
        for backbone in (training.backbone, *(space.get("backbone", []) if tuning else [])):
            check_backbone(backbone, data)
    return Learner(method, settings, training if deep else None, tuning)


def stated_overrides(row: Row, overrides: Overrides) -> dict[str, Any]:
    """What `--set METHOD.KEY=VALUE` changes in this row."""
    followed = {key: value for key, value in _followed(row, overrides.by_method).items() if key not in row.variant}
    return followed | overrides.by_method.get(row.name, {})


def _followed(row: Row, by_method: dict[str, Any]) -> dict[str, Any]:
    """The followed method's entries, as far as this row's method has those keys."""
    entries = by_method.get(row.follows, {})
    if not entries or ROWS[row.follows].method is row.method:
        return entries
    keys = {*row.method.settings_type.model_fields, *TRAINING_KEYS}
    return {key: value for key, value in entries.items() if key in keys}
