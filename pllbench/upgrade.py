"""Brings what earlier releases stored up to date as it is read, so that all other code knows one shape of each file.

The files themselves are left as they are.
"""

import glob
import io
import json
import os
import pickle
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pllbench.files import walk, write_text
from pllbench.names import loose

if TYPE_CHECKING:
    from pllbench.results.plan import Plan
    from pllbench.results.record import Record

Fields = dict[str, Any]

# What version 0.1 had built in. A plan of format 1 does not say whether a name is the user's.
CATALOGUE_0_1 = {
    *("mnist", "kmnist", "fmnist", "svhn", "cifar10", "cifar100", "digits", "english", "malagasy", "italian"),
    *("lost", "msrcv2", "birdsong", "fgnet", "soccer-player", "yahoo-news", "mirflickr"),
    *("cifar10n", "plcifar10-aggregate", "plcifar10-vaguest"),
}
FIRST_BACKBONES = {"linear", "mlp", "mlp-bn", "lenet", "resnet18", "resnet32"}
FIRST_TRAINING_KEYS = {"backbone", "epochs", "optimizer", "lr", "weight_decay", "batch_size", "augment", "mirror"}
OUTPUTS_0_1 = {
    "report.md": (rb"# Experiment [^\n]*\s+Set-up\. ", ()),
    "report.csv": (rb"dataset,candidates,method,status,mean,std,runs,", ()),
    "report.json": (rb'{\s+"format": 1,\s+"experiment": ', ()),
    "report.tex": (rb"% Needs .usepackage{booktabs,amssymb", ("setup.tex", "tables/*.tex", "tabulars/*.tex")),
    "trials.csv": (rb"trial,dataset,candidates,seed,fold\s", ("features/*", "trials/*")),
    "*-*.pdf": (rb"(?!.*/CreationDate).*/Creator .Matplotlib", ("{}.png",)),
}
# Where estimators that version 0.1 pickled look for their classes.
MOVED_MODULES = {
    "pllbench.experiments.shipping": "pllbench.external.shipping",
    "pllbench.methods.external": "pllbench.external.loading",
    "pllbench.methods.snapshot": "pllbench.external.snapshot",
}


def plan(text: bytes, runs_dir: Path, read_record: "Callable[[str], Record | None]") -> bytes:
    """Turn a plan of format 1 into one of format 2. The earliest lack facts that only their records have."""
    fields = json.loads(text)
    request = _flags(fields.get("command") or next((table["command"] for table in fields["protocol_tables"]), ""))
    for cell in (*fields["cells"], *fields.get("narrowed", [])):
        _upgrade_cell(cell, request, runs_dir, read_record)
    tuned = {cell["dataset"] for cell in fields["cells"] if cell.get("tuning")}
    for cell in fields["cells"]:  # One command gives all methods on a data set the same budget.
        cell["has_search"] = bool(cell.get("tuning")) or cell["dataset"] not in tuned
    typed_data, typed_runs = (request.get(f"{name}-dir", [name])[0] for name in ("data", "runs"))
    if Path(typed_data).is_absolute():
        fields["data_dir"] = typed_data
    elif fields.get("command") and not Path(typed_runs).is_absolute():
        fields["data_dir"] = os.path.relpath(typed_data, typed_runs)
    for facts in fields["datasets"]:
        facts["is_users"] = facts["name"] not in CATALOGUE_0_1
    large = {facts["name"] for facts in fields["datasets"] if facts["examples"] > 10_000}
    if any(cell.get("tuning") and cell["protocol"] == "paper" and cell["dataset"] in large for cell in fields["cells"]):
        request.setdefault("strategy", ["random"])  # Today `paper` would halve there.
    if repeat := fields.get("repeat"):
        portable = _flags(repeat["command"])
        flags = (request.keys() & portable.keys()) - {"datasets", "name"}
        words = {old: new for flag in flags for old, new in zip(request[flag], portable[flag], strict=False)}
        fields["reproduction"] = {"files": repeat["files"], "words": words, "is_complete": bool(portable)}
    return json.dumps(fields | {"format": 2, "request": request}).encode()


def with_stale_cells(plans: "list[Plan]") -> "list[Plan]":
    """Where the latest `run` made no check, mark the cells whose data, splits or code differ from a newer cell's."""
    plans = sorted(plans, key=lambda each: each.created_ns)
    training = [each for each in plans if any(cell.family != "external" for cell in each.cells)]
    if not training or training[-1].stale is not None:
        return plans
    newest: dict[object, object] = {}
    stale: dict[object, Fields] = {}
    for cell in (cell for each in reversed(training) for cell in each.cells if cell.identity.version):
        identity, block = cell.identity, (cell.dataset, cell.candidates, cell.protocol, cell.role == "ceiling")
        facts = (  # Each with the cells that must agree on it.
            ("code", (cell.method, str(cell.settings.get("backbone"))), identity.code_hash, "the method's code has"),
            ("data", cell.dataset, identity.data_hash, "the data set has"),
            ("protocol", block, identity.sampling, "the protocol's splits or generator have"),
        )
        if cell.position not in stale:
            changes = {
                cause: f"{what} changed"
                for cause, scope, value, what in facts
                if newest.setdefault((cause, scope), value) != value
            }
            stale[cell.position] = {"position": cell.position, "fingerprint": cell.fingerprint, "changes": changes}
    checked = training[-1].model_validate(training[-1].model_dump() | {"stale": list(stale.values())})
    return [checked if each is training[-1] else each for each in plans]


def copy_record(old: Path, new: Path, code_hash: str) -> None:
    """Give a record of version 0.1, which knew a pretrained network by its commit, the key that it has today."""
    fields = json.loads(old.read_bytes())
    fields["key"], fields["identity"]["code_hash"] = new.stem, code_hash
    new.parent.mkdir(parents=True, exist_ok=True)
    if old.with_suffix(".npz").exists():
        shutil.copyfile(old.with_suffix(".npz"), new.with_suffix(".npz"))
    write_text(new, json.dumps(fields))


def unlisted_outputs(folder: Path) -> list[str]:
    """Return the files that version 0.1 may have written into a folder. It kept no hashes of them."""
    if (manifest := folder / ".pllbench-bundle").is_file():  # A bundle's list was written after its files.
        listed, written = manifest.read_text(encoding="utf-8").splitlines(), manifest.stat().st_mtime
        names = {path.relative_to(folder).as_posix() for path in walk(folder) if path.stat().st_mtime <= written}
        return sorted(names.intersection(listed))
    is_default = folder.resolve().parent in (Path("reports").resolve(), Path("exports").resolve())
    return [path.relative_to(folder).as_posix() for path in (walk(folder) if is_default else _recognised(folder))]


def _recognised(folder: Path) -> Iterator[Path]:
    """Yield the files that begin as those of version 0.1 do, and the others that were written at the same time."""
    for pattern, (opening, others) in OUTPUTS_0_1.items():
        for path in folder.glob(pattern):
            if path.is_file() and re.match(opening, path.read_bytes(), re.DOTALL):
                beside = (each for other in others for each in folder.glob(other.format(glob.escape(path.stem))))
                yield from (path, *(each for each in beside if each.stat().st_mtime < path.stat().st_mtime + 10))


def dataset(fields: Fields) -> Fields:
    """Make a recipe of the columns that an import of format 1 kept."""
    if "columns" in fields["source"]:
        fields["source"]["recipe"] = {"columns": fields["source"].pop("columns")}
    return fields


def model_header(fields: Fields) -> Fields:
    """Make a recipe of the columns, and switch off a `routing_gradient` that did nothing, which TERIAL now refuses."""
    fields.setdefault("recipe", {"columns": fields.get("columns", [])})
    settings = fields["settings"]
    if settings.get("routing_gradient") and "routed" not in (settings.get("loss_on"), settings.get("independence_of")):
        settings["routing_gradient"] = False
    return fields


def estimator(state: Fields) -> Fields:
    """Add the categories, and `tune`, which the earliest estimators lack."""
    return {"tune": None, "_categories": {}} | state


def fitted_model(packed: bytes) -> Fields:
    """Unpickle what a fitted model needs to predict. The search and history that version 0.1 kept are dropped."""
    fields = _Unpickler(io.BytesIO(packed)).load()
    return {"user_seed": fields.get("own_seed")} | fields


def alias_modules() -> None:
    """Let plain `pickle` find the models of the earliest estimators, under the name that their module then had."""
    sys.modules.setdefault("pllbench.api.models", sys.modules["pllbench.fitting.models"])


class _Dropped:
    def __new__(cls, *arguments: object) -> "_Dropped":
        return super().__new__(cls)

    def __setstate__(self, state: object) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("pllbench.") and name in ("History", "Selection", "Attempt"):
            return _Dropped
        return super().find_class(MOVED_MODULES.get(module, module), name)


def _upgrade_cell(cell: Fields, request: Fields, runs_dir: Path, read_record: "Callable[[str], Record | None]") -> None:
    drawing, basis, settings = cell.get("drawing") or {}, cell.get("basis") or {}, dict(cell["settings"])
    identity = {"data_hash": drawing.get("data_hash", ""), "sampling": drawing.get("recipe", {}), "version": 0}
    if basis:
        identity |= {"version": basis["version"], "code_hash": basis["code_hash"], "tuning": basis["search"]}
    elif record := next(filter(None, (read_record(key) for _, _, key in cell["runs"])), None):
        identity = record.identity.model_dump()
    if ".py:" in str(settings.get("backbone")).lower():
        settings["backbone"] = f"file:{settings['backbone'].rpartition(':')[2]}"
    method = cell.get("variant_of") or cell["method"]
    cell["identity"] = {"candidates": cell["candidates"], "method": method, "settings": settings} | identity
    cell["identity"] |= {"seed": 0, "fold": 0}
    cell |= {"matrix": basis.get("matrix", ""), "matrix_file": drawing.get("matrix_file", "")}
    code_hash = identity.get("code_hash", "")
    is_of_method = code_hash and (len(code_hash) > 32 or settings.get("backbone", "linear") in FIRST_BACKBONES)
    if basis.get("attribute") or basis.get("own_keys"):
        cell["provenance"] = basis
    elif cell.get("own_code", is_of_method):
        own = {key: value for key, value in settings.items() if key not in FIRST_TRAINING_KEYS}
        space = (identity.get("tuning") or {}).get("space", {})
        ranges = {key: values for key, values in space.items() if key in own}
        cell["provenance"] = {"own_keys": list(own), "defaults": own, "ranges": ranges}
        for file, _, attribute in (word.rpartition(":") for word in request.get("methods", [])):
            if file and loose(attribute) == loose(method):
                cell["provenance"] |= {"attribute": attribute, "sources": {os.path.relpath(file, runs_dir): ""}}


def _flags(command: str) -> dict[str, list[str]]:
    """Read the last `pllbench run` of a stored shell command as a request."""
    flags: dict[str, list[str]] = {}
    values: list[str] = []
    for word in shlex.split(command):
        if word == "&&":
            flags, values = {}, []
        elif word.startswith("--"):
            flags[word.removeprefix("--")] = values = []
        else:
            values.append(word)
    return {flag: values or ["True"] for flag, values in flags.items()}
