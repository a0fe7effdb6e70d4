"""Makes catalogue sets ready, from files on disk where they are sound and else by download."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from filelock import Timeout

from pllbench.data.catalogue.download import DownloadError
from pllbench.data.catalogue.entries import Batch, CatalogueEntry, EmbeddedEntry, PartialLabelEntry
from pllbench.data.catalogue.search import Places, Search
from pllbench.data.catalogue.sets import CATALOGUE
from pllbench.data.store import DataStore
from pllbench.errors import InputError


class Outcome(NamedTuple):
    state: Literal["ready", "needs a file", "failed", "bad input"]
    advice: str = ""


class Preparation:
    """One `prepare` command.

    `places` are files and folders to look in before anything is downloaded. `embed` stores a set of features, once
    its images are ready.
    """

    def __init__(
        self,
        store: DataStore,
        names: Sequence[str],
        places: Sequence[Path],
        mirror: str | None,
        notify: Callable[[str], None],
        embed: Callable[[str], None],
    ) -> None:
        self.store, self.names, self.notify, self.embed = store, names, notify, embed
        self.places = Places(store, names, places, mirror, notify)

    def run(self) -> dict[str, Outcome]:
        outcomes = {name: self._attempt(name) for name in self.names}
        used = {location for name in self.names for location in self.places.locations(name)}
        for path in self.places.given:
            if path.resolve() not in used and all(outcome.state != "bad input" for outcome in outcomes.values()):
                self.notify(f"{path} was not used: it belongs to none of the sets that needed preparing.")
        return outcomes

    def _attempt(self, name: str) -> Outcome:
        try:
            self._make_ready(name)
            return Outcome("ready")
        except InputError as error:
            return Outcome("bad input", str(error))
        except DownloadError as error:
            entry = CATALOGUE[name]
            has_failed = entry.addresses or entry.images or "Refused" in str(error)
            lines = [str(error) if has_failed else "", self._by_hand(entry)]
            return Outcome("failed" if has_failed else "needs a file", "\n".join(filter(None, lines)))
        except Timeout as error:
            return Outcome("failed", f"Another command still holds {error.lock_file}. End it, and try again.")
        except OSError as error:
            return Outcome("failed", f"{error}. Check the permissions and the free space, and try again.")

    def _make_ready(self, name: str) -> None:
        store = self.store
        # This comes before the lock, which a read-only folder would refuse.
        if store.is_sound(name):
            return
        if name not in store.catalogue():
            store.verify(name)
        store.check_folder(name)
        entry, lock = CATALOGUE[name], store.lock(name)
        if entry.images:
            if entry.images not in store.catalogue():
                raise InputError(
                    f"It needs the built-in {entry.images}, and your set has that name. Use another --data-dir."
                )
            self._make_ready(entry.images)
        if isinstance(entry, EmbeddedEntry):
            self.embed(name)
            return
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            self.notify(f"Waiting for another command that is preparing {entry.title}.")
            held = lock.acquire()
        with held:
            if not store.is_sound(name):
                is_damaged = name in store.names()
                self.notify(
                    f"{entry.title} is damaged: preparing it again." if is_damaged else f"Preparing {entry.title}."
                )
                self._save(entry, *self._obtain(entry))
                self.notify(f"{entry.title} is ready. Credit: {entry.credit}. Terms: {entry.terms}.")

    def _obtain(self, entry: CatalogueEntry) -> tuple[list[Batch], list[dict[str, str]]]:
        if isinstance(entry, PartialLabelEntry):
            return Search(self.places, entry).partial_labels(entry)
        content, files = Search(self.places, entry).published(entry)
        if not entry.images:
            return content, files
        images, trained = self.store.load(entry.images), len(content)
        if trained != images.info.examples - images.info.test_examples or not content.any(axis=1).all():
            raise InputError(
                f"{files[0]['location']} lacks candidates for some training images. Use `pllbench import`."
            )
        train = Batch(images.features[:trained], images.labels[:trained], content)
        test = Batch(
            images.features[trained:], images.labels[trained:], np.zeros_like(content[: images.info.test_examples])
        )
        return [train, test], files + self.store.source(entry.images).get("files", [])

    def _save(self, entry: CatalogueEntry, batches: list[Batch], files: list[dict[str, str]]) -> None:
        sets = [batch.candidates for batch in batches if batch.candidates is not None]
        info = self.store.save(
            entry.name,
            title=entry.title,
            domain=entry.domain,
            features=np.concatenate([batch.features for batch in batches]),
            labels=np.concatenate([batch.labels for batch in batches]),
            candidates=np.concatenate(sets) if sets else None,
            classes=sets[0].shape[1] if sets else entry.classes,
            test_examples=len(batches[-1].labels) if len(batches) > 1 else 0,
            source={"files": files, "credit": entry.credit, "terms": entry.terms, "classes": entry.class_names},
        )
        found, expected = ((each.examples, *each.shape, each.classes) for each in (info, entry))
        if isinstance(entry, PartialLabelEntry) and found != expected:
            self.notify(f"{entry.title} has {found} examples, features and classes, where {expected} were expected.")

    def _by_hand(self, entry: CatalogueEntry) -> str:
        command = self.store.prepare_command(entry.name)
        if not isinstance(entry, PartialLabelEntry):
            return (
                f"Try again, or put {', '.join(self._file_names(entry))} in a folder and run `{command} --from FOLDER`."
            )
        if entry.urls:
            return f"Try again, or get {entry.title}'s .mat file or its archive, and run `{command} --from FILE`."
        return (
            f"No copy of {entry.title} is known. Ask the PALM lab (https://palm.seu.edu.cn/zhangml/) for "
            f"{entry.file_name}, with {entry.examples} examples and {entry.classes} classes.\n"
            f"Then run `{command} --from {entry.file_name}`."
        )

    def _file_names(self, entry: CatalogueEntry) -> list[str]:
        lacks_images = entry.images and entry.images not in self.store.names()
        own = [file.name for edition in entry.editions[:1] for file in edition.files]
        return own + self._file_names(CATALOGUE[entry.images]) if lacks_images else own
