"""Plans a stored cell again with today's protocol, code and data. It imports no file that the command does not name."""

import json
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import create_model

from pllbench.candidates.flip_matrices import read_matrix
from pllbench.candidates.setting import NATURAL, CandidateSetting
from pllbench.data.dataset import DatasetInfo
from pllbench.data.store import DataStore
from pllbench.errors import InputError
from pllbench.external.loading import InFile, MethodLike, load_method, method_plugins, names_a_file, origin_of
from pllbench.external.snapshot import take_snapshot
from pllbench.external.user_code import user_code
from pllbench.fitting.method_settings import training_names
from pllbench.methods.base import LogUniform, Method, Settings
from pllbench.methods.classical.contract import ClassicalMethod
from pllbench.methods.deep.contract import DeepMethod
from pllbench.networks.registry import backbone_commit, backbone_hash
from pllbench.planning.learners import make_learner
from pllbench.planning.method_specs import BUILT_IN_SPECS, MethodSpec
from pllbench.planning.planner import Planned, drawn_setting
from pllbench.planning.protocol import Section
from pllbench.planning.provenance import usable_path
from pllbench.planning.request import Overrides, Request
from pllbench.planning.runs import Run, TrialSpec
from pllbench.planning.sampling import make_sampling, with_tail_order
from pllbench.results.plan import Cause, Cell, Flags, Plan, Provenance
from pllbench.results.staleness import Replanned, fingerprint_parts, narrowed_request
from pllbench.training_keys import TRAINING_KEYS
from pllbench.validation import validate


@dataclass(frozen=True)
class Replanner:
    planned: Planned  # By the present command,
    request: Request  # which asked for this.
    data: DataStore

    def __call__(self, cell: Cell, plan: Plan) -> Replanned:
        now, spec = Replanned(), None
        self._name_methods(cell, plan, now)
        with suppress(InputError):  # A package may be missing here.
            if cell.identity.version:
                spec = self._spec(cell)
                now.parts |= self._code_hashes(cell, spec)
        if cell.matrix:
            setting, path = CandidateSetting.read(cell.candidates), str(self._path(cell.matrix))
            now.flags["candidates"] = [str(replace(setting, option=path))]
            with suppress(InputError, OSError):
                now.parts["matrix"] = str(replace(setting, option=read_matrix(path, Path()).option))
        if self._has_protocol(cell):
            now.flags["protocol"] = [self.request.protocol]
        try:
            data = self.data.info(cell.dataset)
        except InputError:
            return now
        now.parts["data"], now.flags["data-dir"] = data.content_hash, self.request.flags().get("data-dir", [])
        if data.has_candidates != (cell.candidates == NATURAL):
            now.remedy = "withdraw"
        elif self._has_protocol(cell):
            try:
                now.parts["protocol"] = self._settings(cell, plan, spec, data, now.flags)
            except InputError as error:
                now.remedy, now.error = "withdraw", str(error).rstrip(".")
        return now

    def _has_protocol(self, cell: Cell) -> bool:
        return cell.protocol == self.planned.protocol.name

    def _path(self, stored: str) -> Path:
        return usable_path(stored, Path(self.request.runs_dir))

    def _spec(self, cell: Cell) -> MethodSpec:
        """Return the cell's method as it is today, or its stored description if its code is not loaded."""
        specs, name, origin = self.planned.protocol.specs, cell.identity.method, cell.provenance
        usable = {key: spec for key, spec in specs.items() if spec.method.is_user_code or not (origin or spec.failure)}
        if self._has_protocol(cell) and cell.method in usable:
            return usable[cell.method]
        loaded = {o.snapshot.files[0].path for s in specs.values() if isinstance(o := origin_of(s.method), InFile)}
        if name in usable:
            method = usable[name].method
        elif origin is None or (name in method_plugins().offers and not origin.attribute):
            method = load_method(name)
        elif isinstance(found := getattr(sys.modules.get(origin.module), origin.attribute, None), type):
            method = load_method(found)
        elif origin.sources and (file := str(self._path(next(iter(origin.sources))).resolve())) in loaded:
            method = _loaded_or_described(f"{file}:{origin.attribute}", cell, origin)
        else:
            method = _described_method(cell, origin)
        return MethodSpec(cell.method, cell.title, method, cell.role, cell.variant, cell.variant_of)

    def _code_hashes(self, cell: Cell, spec: MethodSpec) -> dict[Cause, Any]:
        then = fingerprint_parts(cell.identity, cell)
        hashes: dict[Cause, Any] = {}
        files = {self._path(path): hash_ for path, hash_ in cell.provenance.sources.items()} if cell.provenance else {}
        if spec.method.is_user_code or not cell.provenance:
            hashes["code"] = spec.method.code_hash
        elif files and all(hash_ and path.is_file() for path, hash_ in files.items()):
            is_same = all(take_snapshot(path.resolve()).content_hash == hash_ for path, hash_ in files.items())
            hashes["code"] = then["code"] if is_same else "edited"
        if key := training_names(spec.method).get("backbone"):
            searched = (cell.identity.tuning or {}).get("space", {}).get(key, [])
            backbones = sorted({cell.settings["backbone"], *searched})
            by_commit = "".join(map(backbone_commit, backbones))
            hashes["backbone"] = by_commit if by_commit == then["backbone"] else "".join(map(backbone_hash, backbones))
        return hashes

    def _settings(self, cell: Cell, plan: Plan, spec: MethodSpec | None, data: DatasetInfo, flags: Flags) -> Any:
        """Return the protocol's part of the fingerprint. Flags that `run` would now refuse are emptied in `flags`."""
        request, then = narrowed_request(cell, plan), cell.identity
        asked: dict[str, str] = {key: request[key][0] for key in ("tune", "select", "strategy") if key in request}
        section = self.planned.protocol.section_for(
            data, validate(Section, asked, "flags").model_dump(include=set(asked))
        )
        if not section.tune:
            flags |= {"select": [], "strategy": []}
        sampling = make_sampling(data, drawn_setting(CandidateSetting.read(cell.candidates), cell.role), section)
        sampling = with_tail_order(sampling, self.data)
        now = then.model_copy(update={"sampling": sampling.recipe})
        if spec:
            # A variant may use the search of the method that it varies, which that method's overrides shape.
            varied = [each for each in plan.cells if (each.dataset, each.method) == (cell.dataset, cell.variant_of)]
            by_method = {each.method: each.overrides for each in (*varied, cell)}
            overrides = Overrides(plan.overrides, by_method, {}, from_tuned=tuple(request.get("from-tuned", [])))
            with user_code(spec.name):
                now = Run(TrialSpec(sampling, 0, 0), make_learner(spec, sampling, section, overrides, False)).identity
            if now.version != then.version:  # Its defaults and its search may have moved with its version.
                training = {key: now.settings.get(key) for key in TRAINING_KEYS if key in then.settings}
                now = now.model_copy(update={"settings": then.settings | training, "tuning": then.tuning})
        return json.loads(json.dumps(fingerprint_parts(now, cell)["protocol"]))

    def _name_methods(self, cell: Cell, plan: Plan, now: Replanned) -> None:
        """Note which methods a command must name today to plan the cell, and which kind of command can."""
        protocol, name, origin = self.planned.protocol, cell.named_as, cell.provenance
        pairs = zip(map(str, self.planned.request.methods), self.request.methods, strict=False)
        named = {key: given for key, given in pairs if not isinstance(given, str) or names_a_file(given)}
        is_variant = bool(cell.variant_of) and not cell.is_swept
        own: MethodLike = narrowed_request(cell, plan)["methods"][0]
        if name in named or (is_variant and name not in BUILT_IN_SPECS):
            own = named.get(name, name)
        elif origin and origin.module:
            own = _described_method(cell, origin)
        elif origin and origin.sources:
            own = f"{self._path(next(iter(origin.sources)))}:{origin.attribute}"
        methods = [own]
        if self._has_protocol(cell):
            # A protocol that speaks of a user's method without its file loads only where the command names the method.
            spoken_of = {spec.follows for spec in protocol.specs.values()}
            for _, table in protocol.layers:
                spoken_of.update(table.get("methods", []), table["settings"], table["search"])
            methods = list(dict.fromkeys([own, *(given for key, given in named.items() if key in spoken_of)]))
        now.flags["methods"] = list(map(str, methods))
        if cell.family == "external":
            now.remedy = "score"
        elif is_variant and self._has_protocol(cell) and name not in protocol.specs:
            now.remedy = "withdraw"
        elif not all(isinstance(method, str) for method in methods):
            now.remedy = "call"
            now.flags["methods"] = [repr(each) if isinstance(each, str) else each.__name__ for each in methods]


def _loaded_or_described(reference: str, cell: Cell, origin: Provenance) -> type[Method]:
    try:
        return load_method(reference)
    except InputError:  # The class may be gone from its file.
        return _described_method(cell, origin)


def _described_method(cell: Cell, origin: Provenance) -> type[Method]:
    """Return a class with a user's keys, defaults and ranges. Planning needs no more, and its code is not at hand."""
    fields: dict[str, Any] = dict.fromkeys(origin.own_keys, (Any, None))
    members = {
        "name": cell.identity.method,
        "version": cell.identity.version,
        "settings_type": create_model("Stored", __base__=Settings, **fields),
        "search": {key: LogUniform(**each) if isinstance(each, dict) else each for key, each in origin.ranges.items()},
        "presets": staticmethod(lambda *problem: origin.defaults),
    }
    return type(origin.attribute, (DeepMethod if cell.family == "deep" else ClassicalMethod,), members)
