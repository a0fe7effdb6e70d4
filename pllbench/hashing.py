"""Content hashes, and the seeds derived from them."""

import hashlib
import json

import numpy as np

DIGITS = 32


def hash_values(*values: object) -> str:
    """Return a hash of JSON-like values that ignores the order of a dictionary's keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:DIGITS]


def hash_arrays(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()[:DIGITS]


def derive_seed(*purpose: object) -> int:
    """Return a seed for one purpose, such as `(trial seed, "split")`, independent of every other purpose's."""
    return int(hash_values(*purpose)[:15], 16)
