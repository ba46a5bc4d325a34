"""Set operations on arrays of keyed hashes, in linear time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.int64]
Mask = NDArray[np.bool_]


def column(table: pa.Table, name: str) -> Hashes:
    return table[name].to_numpy().astype(np.int64, copy=False)


def positions(wanted: Hashes, among: Hashes) -> NDArray[np.int32]:
    """Where each wanted hash first stands in `among`, or -1."""
    if not len(among) or not len(wanted):
        return np.full(len(wanted), -1, np.int32)
    return pc.index_in(pa.array(wanted), pa.array(among)).fill_null(-1).to_numpy()


def is_in(wanted: Hashes, among: Hashes) -> Mask:
    return positions(wanted, among) >= 0


def distinct(hashes: Hashes) -> Hashes:
    return pc.unique(pa.array(hashes)).to_numpy()


def numbered(hashes: Hashes) -> Hashes:
    """Tells equal hashes apart by their turn."""
    order = np.argsort(hashes, kind="stable")
    turn = np.empty(len(hashes), np.int64)
    turn[order] = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
    return hashes + turn


def translate(hashes: Hashes, old: Hashes, new: Hashes) -> Hashes:
    """Replace each hash found in `old` with its counterpart in `new`."""
    found = positions(hashes, old)
    translated = hashes.copy()
    translated[found >= 0] = new[found[found >= 0]]
    return translated
