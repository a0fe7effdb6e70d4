"""Finds a catalogue set's files on disk, and downloads those that are missing."""

import os
import re
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from pllbench.data.catalogue.download import Downloader, Source, without_password
from pllbench.data.catalogue.entries import Batch, CatalogueEntry, PartialLabelEntry, PublishedFile
from pllbench.data.catalogue.identify import checksum, read_partial_labels, read_published
from pllbench.data.catalogue.sets import CATALOGUE
from pllbench.data.store import DataStore
from pllbench.errors import InputError
from pllbench.io.files import walk
from pllbench.names import folder_name, loose

PARTIAL_LABEL_SUFFIXES = (".mat", ".rar", ".zip")


class Places:
    """Where one command looks for the files of the sets in `names`."""

    def __init__(
        self,
        store: DataStore,
        names: Sequence[str],
        paths: Sequence[Path],
        mirror: str | None,
        notify: Callable[[str], None],
    ) -> None:
        self.store, self.names, self.paths, self.mirror, self.notify = store, names, paths, mirror, notify
        self.given = [path for path in paths if path.is_file()]  # These are tried whatever their names.
        addresses = [address for name in names if name in CATALOGUE for address in CATALOGUE[name].addresses]
        self.downloader = Downloader(notify, addresses)

    @cached_property
    def nearby(self) -> list[Path]:
        """List the files in the folders. That may be slow, so it waits until a set is missing."""
        return [path for place in self.paths for path in walk(place)]

    def locations(self, name: str) -> list[Path]:
        """Return the files on disk from which a catalogue set was made."""
        try:
            files = self.store.source(name).get("files", [])
        except InputError:
            return []
        return [path for file in files if (path := Path(file.get("location", ""))).is_absolute()]


class Search:
    """The search for one set's files. Its methods return what they read, and each file's location and checksum."""

    def __init__(self, places: Places, entry: CatalogueEntry) -> None:
        self.places, self.downloads = places, places.store.root / ".downloads" / folder_name(entry.name)
        self.mirrors = [f"{places.mirror.rstrip('/')}/{entry.name}/"] if places.mirror else []
        # What the set was made from before it was damaged, and its kept downloads.
        self.earlier = [*places.locations(entry.name), *sorted(self.downloads.glob("[!.]*"))]
        self.only_set = [*places.names] == [entry.name] and not entry.images  # Then every given file is meant for it.
        self.refused: dict[Path, str] = {}  # Files that were meant for this set, and their faults.

    def published(self, entry: CatalogueEntry) -> tuple[Any, list[dict[str, str]]]:
        """Read the first edition that is whole on disk, or else the one that downloads complete."""
        found: dict[PublishedFile, tuple[bytes, str]] = {}
        for edition in entry.editions:
            found |= {file: copy for file in edition.files if (copy := self._published_on_disk(file))}
            if found.keys() >= {*edition.files}:
                break
        else:
            self._report_refusals({location for _, location in found.values()})
        while not (whole := [edition for edition in entry.editions if found.keys() >= {*edition.files}]):
            wanted = {each: next(file for file in each.files if file not in found) for each in entry.editions}
            # A mirror may hold any edition, and all of them come before the other addresses.
            remote = [(folder, file) for folder in self.mirrors for file in wanted.values()]
            remote += [(folder, file) for edition, file in wanted.items() for folder in edition.addresses]
            files = {
                Source(folder + file.name, self.downloads / file.name, partial(read_published, file=file)): file
                for folder, file in remote
            }
            content, source = self.places.downloader.fetch(list(files))
            found[files[source]] = content, without_password(source.url)
            if not files[source].is_kept:
                source.target.unlink()
        origins = [{"location": found[file][1], "checksum": file.checksum} for file in whole[0].files]
        return whole[0].read([found[file][0] for file in whole[0].files]), origins

    def partial_labels(self, entry: PartialLabelEntry) -> tuple[list[Batch], list[dict[str, str]]]:
        given = [path for path in self.places.given if self.only_set or path.suffix.lower() in PARTIAL_LABEL_SUFFIXES]
        has_its_name, read = partial(_is_named_after, entry=entry), partial(read_partial_labels, entry=entry)
        named = sorted(filter(has_its_name, self.places.nearby), key=lambda path: path.suffix.lower() != ".mat")
        copy = self._first_sound([*given, *self.earlier, *named], read, has_its_name) or self._download_mat(entry)
        (batch, mat_checksum, is_known), location = copy
        if entry.blob and not is_known:
            self.places.notify(f"{location} is not the known copy of {entry.title}, so results on it may differ.")
        return [batch], [{"location": location, "checksum": mat_checksum}]

    def _download_mat(self, entry: PartialLabelEntry) -> tuple[Any, str]:
        self._report_refusals()
        names = dict.fromkeys([quote(entry.file_name, safe="!"), *(url.rpartition("/")[2] for url in entry.urls)])
        sources = []
        for url in [*(folder + name for folder in self.mirrors for name in names), *entry.urls]:
            name = unquote(url.rpartition("/")[2])
            # Under the publisher's name, a mirror holds the user's own copy. It is taken as `--from` would take it.
            read = partial(read_partial_labels, entry=entry, needs_hash=url in entry.urls or name != entry.file_name)
            sources.append(Source(url, self.downloads / name, read))
        content, source = self.places.downloader.fetch(sources)
        return content, without_password(source.url)

    def _published_on_disk(self, file: PublishedFile) -> tuple[bytes, str] | None:
        has_its_name = partial(_is_named_like, file=file)
        paths = [*filter(has_its_name, [*self.earlier, *self.places.nearby]), *self.places.given]
        paths.sort(key=lambda path: path.suffix == ".xz")  # Those that need no slow unpacking go first.
        return self._first_sound(paths, partial(read_published, file=file), has_its_name)

    def _first_sound(
        self, paths: list[Path], read: Callable[[Path], Any], has_its_name: Callable[[Path], bool]
    ) -> tuple[Any, str] | None:
        for path in filter(os.path.isfile, paths):
            try:
                return read(path), str(path.resolve())
            except InputError as error:
                if self.only_set or has_its_name(path):
                    self.refused.setdefault(path, str(error))
        return None

    def _report_refusals(self, used: Collection[str] = ()) -> None:
        """Name the bad files. One that was given outright is an error, since no download may quietly replace it."""
        faults = {
            path: fault
            for path, fault in self.refused.items()
            if str(path.resolve()) not in used and not ("ubyte" in path.name and _belongs_to_any_set(path))
        }
        if given := [fault for path, fault in faults.items() if path in self.places.given]:
            raise InputError("\n".join([*given, "Pass a sound copy to --from, or leave the file out to download one."]))
        for fault in faults.values():
            self.places.notify(f"Not used: {fault}")


def _is_named_like(path: Path, file: PublishedFile) -> bool:
    """Tell whether a file may be this one. The hash decides, so `kmnist-train-images-idx3-ubyte (1).gz` passes too."""
    if file.common_name:
        return loose(re.sub(r"\(\d+\)|\.[gx]z$", "", path.name)) == loose(file.name)
    return loose(file.name.partition(".")[0]) in loose(path.name)


def _is_named_after(path: Path, entry: PartialLabelEntry) -> bool:
    """Tell whether a file has the set's name. An edited copy has the set's shape, so `my-lost.mat` does not pass."""
    stem = re.sub(r"\(\d+\)$|%20", "", path.stem)
    return path.suffix.lower() in PARTIAL_LABEL_SUFFIXES and loose(stem) in map(loose, entry.spellings)


def _belongs_to_any_set(path: Path) -> bool:
    """Tell whether a file has a published MD5. The MNIST family shares its names, so one set's file is no fault."""
    files = (file for entry in CATALOGUE.values() for edition in entry.editions for file in edition.files)
    known = {each for file in files for each in (file.checksum, file.other_checksum)}
    return os.access(path, os.R_OK) and checksum(path, "md5") in known
