"""Writes a command's files into a folder of the user's, where it replaces only what pllbench wrote and nobody edited.

A hidden ledger in the folder has a line for each file that was written: its hash, the command, and its name.
"""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from pllbench.errors import InputError
from pllbench.files import atomic_file
from pllbench.upgrade import unlisted_outputs

LEDGER = ".pllbench-files"
BACKUP = ".pllbench-backup"
UNKNOWN = "unknown"  # The command of a file from before the ledger. It may have been edited, so it is backed up.


class OutputFolder:
    def __init__(self, folder: Path, command: str) -> None:
        self.folder, self.command, self.ledger = folder, command, folder / LEDGER
        if self.ledger.is_file():
            lines = [line.split(" ", 2) for line in self.ledger.read_text("utf-8", "replace").splitlines()]
        else:
            lines = [[self._digest(name), UNKNOWN, name] for name in unlisted_outputs(folder)]
        self.writers = {(line[2], line[0]): line[1] for line in lines if len(line) == 3}

    def check(self, names: Iterable[str]) -> None:
        """Refuse if one of these files exists, and is not as pllbench wrote it."""
        for name in names:
            if (self.folder / name).exists() and (name, self._digest(name)) not in self.writers:
                is_edited = any(name == written for written, _ in self.writers)
                cause = "was edited after pllbench wrote it" if is_edited else "was not written by this pllbench"
                raise InputError(
                    f"{self.folder / name} {cause}, and would be lost. Move or delete it, or give --out another folder."
                )

    def write(self, files: Mapping[str, str | bytes]) -> None:
        """Write all the files, or none if one of them would replace the user's work."""
        contents = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        changed = [name for name in contents if self._digest(name) != digests[name]]
        self.check(changed)
        self._record(dict.fromkeys(digests.items(), self.command))
        for name in changed:
            self._back_up(name)
            with atomic_file(self.folder / name) as file:
                file.write(contents[name])

    def remove_others(self, names: Iterable[str]) -> None:
        """Delete what this command wrote earlier, except these files and the edited ones."""
        for name in {name for name, _ in self.writers} - set(names):
            is_inside = (self.folder / name).resolve().is_relative_to(self.folder.resolve())
            if is_inside and self.writers.get((name, self._digest(name))) == self.command:
                (self.folder / name).unlink()

    def _record(self, entries: dict[tuple[str, str], str]) -> None:
        """Add to the ledger before the files are written, so that a write which is cut short can be repeated."""
        listed = set(self.writers.items()) if self.ledger.is_file() else set()
        self.writers |= entries
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.ledger.open("a", encoding="utf-8") as ledger:
            for (name, digest), command in sorted(self.writers.items() - listed):
                ledger.write(f"{digest} {command} {name}\n")

    def _back_up(self, name: str) -> None:
        if self.writers.get((name, self._digest(name))) == UNKNOWN:
            (self.folder / BACKUP / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).replace(self.folder / BACKUP / name)
            sys.stderr.write(f"The earlier {name} is kept in {self.folder / BACKUP}.\n")

    def _digest(self, name: str) -> str:
        if not (self.folder / name).is_file():
            return ""
        with (self.folder / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
