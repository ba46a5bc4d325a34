"""Sorting and numbering rows by whole-number keys."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Codes(NamedTuple):
    """A number from 0 up to `bound` for each row, in the order of the values it stands for."""

    values: np.ndarray
    bound: int


def sort_order(codes: Codes) -> np.ndarray:
    """A stable argsort."""
    return sort_with_order(codes)[1]


def sort_with_order(codes: Codes) -> tuple[np.ndarray, np.ndarray]:
    index_bits = len(codes.values).bit_length()
    if codes.bound.bit_length() + index_bits > 63:
        order = np.argsort(codes.values, kind="stable")
        return codes.values[order], order
    # Sorting keys that carry their own index is several times faster than argsort.
    packed = np.left_shift(codes.values, index_bits, dtype=np.int64)
    packed |= np.arange(len(packed))
    packed.sort()
    order = packed & ((1 << index_bits) - 1)
    packed >>= index_bits
    return packed, order


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(_changes(values))


def run_lengths(starts: np.ndarray, total: int) -> np.ndarray:
    return np.diff(starts, append=total)


def dense(codes: Codes) -> Codes:
    """The same order, with no unused numbers."""
    if codes.bound <= 4 * len(codes.values):
        used = np.zeros(codes.bound, bool)
        used[codes.values] = True
        numbers = np.cumsum(used, dtype=np.int32) - 1
        return Codes(numbers[codes.values], int(numbers[-1]) + 1)
    return _number_runs(*sort_with_order(codes))


def rank(values: np.ndarray) -> Codes:
    """Codes in the order of any numbers, infinite ones included."""
    low, high = values.min(), values.max()
    if high.item() - low.item() < 2**31 - 1:
        whole = (values - low).astype(np.int32)
        if values.dtype.kind != "f" or np.array_equal(whole + low, values):
            return Codes(whole, int(whole.max()) + 1)
    order = np.argsort(values)
    return _number_runs(values[order], order)


def pair(major: Codes, minor: Codes) -> Codes:
    combined = np.multiply(major.values, minor.bound, dtype=np.int64)
    combined += minor.values
    return Codes(combined, major.bound * minor.bound)


def combine(columns: Iterable[Codes], rows: int) -> Codes:
    """Dense codes in the order of the first column, then the second, and so on."""
    combined = Codes(np.zeros(rows, np.int64), 1)
    room = 1 << (62 - rows.bit_length())
    for column in columns:
        if combined.bound * column.bound > room:
            combined = dense(combined)
            if combined.bound == rows:
                return combined
        combined = pair(combined, column)
    return dense(combined)


def _changes(values: np.ndarray) -> np.ndarray:
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes


def _number_runs(ascending: np.ndarray, order: np.ndarray) -> Codes:
    in_order = np.cumsum(_changes(ascending), dtype=np.int32)
    in_order -= 1
    numbers = np.empty_like(in_order)
    numbers[order] = in_order
    return Codes(numbers, int(in_order[-1]) + 1)
