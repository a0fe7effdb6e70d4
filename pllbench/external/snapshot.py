"""A Python file and the files beside it that it imports, as they were at one moment.

Code runs from the snapshot and never from the disk, so what is hashed is what trains, in every worker and job.
"""

import ast
import builtins
import linecache
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, resolve_name
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from pllbench.errors import InputError
from pllbench.external.user_code import LIBRARY_FOLDERS, is_installed
from pllbench.hashing import hash_values


class File(NamedTuple):
    module: str
    path: str
    text: str


@dataclass(frozen=True)
class Snapshot:
    files: tuple[File, ...]  # The named file comes first.

    @property
    def content_hash(self) -> str:
        return hash_values(sorted(file.text for file in self.files))

    @cached_property
    def package(self) -> str:
        """Name the package that holds its modules, apart from other users' files and from its own other versions."""
        return f"_own_{hash_values(self.files)[:12]}"

    def load(self, module: str = "") -> ModuleType:
        _importer(self)
        return import_module(f"{self.package}.{module or self.files[0].module}")

    def code_hash(self) -> str:
        """Hash its files, and any other code of the user's that loading it has found on `sys.path`."""
        self.load()
        return _importer(self).code_hash

    def sources(self) -> dict[str, str]:
        """Return the files behind `code_hash`, each with the `content_hash` of a snapshot taken from it."""
        return {self.files[0].path: self.content_hash} | {p: h for p, h in _importer(self).outside.items() if h}


def take_snapshot(path: Path) -> Snapshot:
    """Read a file and all that it imports from its folder and its package, within functions too."""
    root = path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier() and root.name != "pllbench":
        root = root.parent
    if root.name == "pllbench":
        root = path.parent
    folders = path.parent.relative_to(root).parts
    main = ".".join(folders if folders and path.stem == "__init__" else (*folders, path.stem.replace(".", "_")))
    files = {main: File(main, str(path), _read(path))}
    waiting = [files[main]]
    while waiting:
        for name in _imported_names(waiting.pop(), ".".join(folders)):
            top = name.partition(".")[0]
            is_library = top == "pllbench" or (root.name in LIBRARY_FOLDERS and top != main.partition(".")[0])
            if name not in files and not is_library and (found := _module_file(root, name)):
                files[name] = File(name, str(found), _read(found))
                waiting.append(files[name])
    return Snapshot(tuple(files.values()))


def snapshot_of(module: str) -> Snapshot | None:
    """Return the snapshot that a module of that name was loaded from."""
    importer = getattr(sys.modules.get(module), "__loader__", None)
    return importer.snapshot if isinstance(importer, _Importer) else None


@cache
def module_hash(module: ModuleType) -> str:
    """Hash a module that was imported in the usual way. It is read once, as it is imported once."""
    path = Path(getattr(module, "__file__", None) or "")
    return take_snapshot(path).content_hash if path.suffix == ".py" and path.is_file() else ""


def _read(path: Path) -> str:
    """Read a source file with one kind of line end, so that a checkout on another system keeps its results."""
    try:
        return decode_source(path.read_bytes())
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise InputError(f"Python cannot read {path}: {error}. Save it as UTF-8.") from None


def _module_file(root: Path, name: str) -> Path | None:
    stem = root.joinpath(*name.split("."))
    return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)


def _imported_names(file: File, home: str) -> Iterator[str]:
    """Yield every module that the file may import, with the packages above it."""
    package = file.module if file.path.endswith("__init__.py") else file.module.rpartition(".")[0]
    names = [file.module]
    try:
        for node in ast.walk(ast.parse(file.text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.level <= len(f"root.{package}".strip(".").split(".")):
                base = resolve_name("." * node.level + (node.module or ""), f"root.{package}".strip("."))
                names += [f"{base}.{alias.name}".removeprefix("root." if node.level else "") for alias in node.names]
    except (SyntaxError, ValueError):
        pass  # Loading it says what is wrong.
    for name in (*names, *(f"{home}.{name}" for name in names[1:] if home)):
        yield from _with_parents(name)


def _with_parents(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


class _Importer(MetaPathFinder, Loader):
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.files = {f"{snapshot.package}.{file.module}": file for file in snapshot.files}
        self.modules = {name for module in self.files for name in _with_parents(module)}
        self.outside: dict[str, str] = {}  # Hashes by path.

    @cached_property
    def code_hash(self) -> str:
        return hash_values(self.snapshot.content_hash, sorted(set(self.outside.values())))

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        file = self.files.get(name)
        return ModuleSpec(name, self, is_package=file is None or file.path.endswith("__init__.py"))

    def exec_module(self, module: ModuleType) -> None:
        if file := self.files.get(module.__name__):
            # Tracebacks then quote the lines that ran, whatever the file holds by now.
            linecache.cache[file.path] = (len(file.text), None, [f"{s}\n" for s in file.text.split("\n")], file.path)
            vars(module).update(__file__=file.path, __builtins__=vars(builtins) | {"__import__": self._import})
            exec(compile(file.text, file.path, "exec", dont_inherit=True), vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """Serve the `import` statements of its modules. Files beside them come first, as they do for a script."""
        top, package = name.partition(".")[0], self.snapshot.package
        for home in () if level else (f"{package}.{self.snapshot.files[0].module}".rpartition(".")[0], package):
            if f"{home}.{top}" in self.modules and f"{home}.{top}" != (globals or {}).get("__name__"):
                found = __import__(f"{home}.{name}", fromlist=fromlist)
                return found if fromlist else sys.modules[f"{home}.{top}"]
        found = __import__(name, globals, locals, fromlist, level)
        for imported in () if level else (name, *(f"{name}.{part}" for part in fromlist or ())):
            module = sys.modules.get(imported)
            if module and (path := vars(module).get("__file__")) and not is_installed(Path(path)):
                self.outside[path] = module_hash(module)
        return found


@cache
def _importer(snapshot: Snapshot) -> _Importer:
    importer = _Importer(snapshot)
    sys.meta_path.insert(0, importer)
    return importer
