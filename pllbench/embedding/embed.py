"""An image set becomes a tabular one, with the same parts, items, labels and candidates."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from pllbench.data.dataset import DatasetInfo
from pllbench.data.importing.naming import check_name
from pllbench.data.store import DataStore
from pllbench.embedding.extractor import Extractor
from pllbench.errors import InputError
from pllbench.files import atomic_file
from pllbench.hashing import hash_arrays, hash_values
from pllbench.training.hardware import Hardware, ask_for_determinism

CHUNK = 256  # Images that an interruption may cost.
Track = Callable[[Sequence[int]], Iterable[int]]  # Shows the progress through the chunks that are left.


def embed_dataset(
    store: DataStore, source: str, name: str, model: str, size: int | None, device: str, track: Track
) -> DatasetInfo:
    """Store the features of an image set as a new set.

    The same call goes on after an interruption, and does nothing once it has finished.
    """
    store.verify(source)
    images = store.load(source)
    if not images.info.has_images:
        raise InputError(f"{source} is tabular, and only images can be embedded. Name an image set.")
    extractor = Extractor(model, images.info.shape, size)
    facts = extractor.describe()
    key = hash_values(hash_arrays(images.features), extractor.identity())
    origin = {"embedding": facts, "embedding_key": key, "embedded_set": images.info.content_hash}
    twins = _holders(store, key)  # Such as cifar10 and cifar10n, which share their images.
    with suppress(InputError):  # The name may be free, or its set damaged.
        store.verify(name)
        stored, first = store.source(name), store.load(name).features[:2]
        # With equal facts, a user's code may still have loaded other weights.
        is_same = name in twins or (
            stored.get("embedding") == facts
            and np.allclose(extractor.features(images.features[:2], device), first, atol=1e-4)
        )
        if (
            is_same
            and stored["embedded_set"] == images.info.content_hash
            and store.info(name).items == images.info.items
        ):
            return store.info(name)
    check_name(name, store)
    folder = store.root / ".embedding" / key
    with store.lock(key):
        features = (
            store.load(twins[0]).features if twins else _features(images.features, extractor, device, folder, track)
        )
        with store.lock(name):
            check_name(name, store)  # Another command may have taken it meanwhile.
            info = store.save(
                name,
                title=name,
                domain=f"{facts['model']} features of {images.info.title}",
                features=features,
                labels=images.labels,
                candidates=images.candidates,
                classes=images.info.classes,
                test_examples=images.info.test_examples,
                source=store.source(source) | origin | {"recipe": {"id_column": store.recipe(source).id_column}},
                groups=images.groups,
            )
        shutil.rmtree(folder, ignore_errors=True)
    return info


def _holders(store: DataStore, key: str) -> list[str]:
    """Return the sound sets that have these features."""
    names = []
    for name in store.names():
        with suppress(InputError):
            if store.source(name).get("embedding_key") == key:
                store.verify(name)
                names.append(name)
    return names


def _features(pixels: np.ndarray, extractor: Extractor, device: str, folder: Path, track: Track) -> np.ndarray:
    ask_for_determinism(device)
    folder /= hash_values(Hardware(device).describe()["processor"])  # Processors round differently, so none are mixed.
    paths = {start: folder / f"{start}.npy" for start in range(0, len(pixels), CHUNK)}
    for start in track([start for start, path in paths.items() if not _is_readable(path)]):
        features = extractor.features(pixels[start : start + CHUNK], device)
        with atomic_file(paths[start]) as file:
            np.save(file, features)
    return np.concatenate([np.load(path) for path in paths.values()])


def _is_readable(path: Path) -> bool:
    with suppress(OSError, ValueError, EOFError):
        return np.load(path).ndim == 2
    return False
