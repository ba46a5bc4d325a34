"""Each kind of quasi-identifier: where its values lie for cutting, and how a class shows them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.anonymize.columns import MISSING, Categories, Column, Numbers
from pipeline.anonymize.hierarchy import ROOT
from pipeline.anonymize.kernels.layout import ANCESTOR
from pipeline.anonymize.keys import Codes, rank, run_lengths, run_starts
from pipeline.anonymize.values import OPEN_DAYS, as_ranks
from pipeline.anonymize.yardsticks import Scale


class Summary(NamedTuple):
    """One quasi-identifier, with an entry for each class."""

    released: dict[str, pa.Array]
    sort_keys: list[Codes]
    loss: np.ndarray


@dataclass(frozen=True)
class RangeAxis:
    column: Numbers
    extent: float
    bottom: float
    top: float

    def positions(self, rows: np.ndarray) -> np.ndarray:
        values = self.column.values()[rows]
        present = values[values > MISSING]
        if not len(present):
            return np.zeros(len(rows))
        # Centred on the bulk, where single precision is then at its finest.
        centre = np.median(present[:: len(present) // 1000 + 1])
        positions = np.clip((values - centre) / self.extent, None, 1e30)
        lowest = max((present.min() - centre) / self.extent, -1e30)
        return np.maximum(positions, lowest - 1)

    def summarize(self, rows: np.ndarray, starts: np.ndarray) -> Summary:
        values = self.column.values()[rows]
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        low[low == MISSING], high[high == MISSING] = np.nan, np.nan
        loss = np.where(np.isnan(high), 0, np.fmin((high - low) / self.extent, 1))
        bounds = {
            f"{self.column.name}_min": _code(low, low < self.bottom, -np.inf, None, self.top),
            f"{self.column.name}_max": _code(high, high > self.top, np.inf, self.bottom, None),
        }
        released = {name: self._typed(bound) for name, bound in bounds.items()}
        return Summary(released, [_missing_first(bound) for bound in bounds.values()], loss)

    def _typed(self, bounds: np.ndarray) -> pa.Array:
        if self.column.kind == "number":
            return pa.array(bounds, from_pandas=True)
        days = np.clip(np.nan_to_num(bounds), *OPEN_DAYS).astype(np.int32)
        return pa.array(days, pa.date32(), mask=np.isnan(bounds))


def _code(
    bounds: np.ndarray, beyond: np.ndarray, open_end: float, least: float | None, most: float | None
) -> np.ndarray:
    # Adding zero turns -0.0, which some readers would group apart, into 0.0.
    return np.where(beyond, open_end, np.clip(bounds, least, most)) + 0.0


def _missing_first(bounds: np.ndarray) -> Codes:
    ranks = rank(np.fmax(bounds, -np.inf))
    return Codes(np.where(np.isnan(bounds), 0, ranks.values + np.int64(1)), ranks.bound + 1)


@dataclass(frozen=True)
class SetAxis:
    column: Categories
    extent: float

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Categories numbered from the commonest down."""
        counts = np.bincount(self.column.codes.values, minlength=self.column.codes.bound)
        return np.argsort(np.argsort(-counts, kind="stable"))[self.column.codes.values[rows]]

    def summarize(self, rows: np.ndarray, starts: np.ndarray) -> Summary:
        categories = self.column.codes.bound
        pairs = np.repeat(np.arange(len(starts)) * categories, run_lengths(starts, len(rows)))
        pairs += self.column.codes.values[rows]
        pairs.sort()
        classes, members = np.divmod(pairs[run_starts(pairs)], categories)
        offsets = np.append(run_starts(classes), len(members)).astype(np.int32)
        labels = pa.array(self.column.labels, pa.string()).take(members)
        loss = np.minimum((np.diff(offsets) - 1) / self.extent, 1)
        released = {self.column.name: pa.ListArray.from_arrays(offsets, labels)}
        return Summary(released, [_rank_lists(offsets, members)], loss)


def _rank_lists(offsets: np.ndarray, members: np.ndarray) -> Codes:
    """As big-endian bytes, lists of numbers sort and compare as the lists do."""
    buffers = [None, pa.py_buffer(offsets * np.int64(4)), pa.py_buffer(members.astype(">u4"))]
    lists = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)
    ranks = as_ranks(pa.chunked_array([lists]))
    return Codes(ranks, int(ranks.max()) + 1)


@dataclass(frozen=True)
class OrderedAxis(SetAxis):
    """Released as a set, but cut like a number."""

    def positions(self, rows: np.ndarray) -> np.ndarray:
        places = self.column.places_in_order() / (len(self.column.order or ()) - 1)
        places[0] = -1
        return places[self.column.codes.values[rows]]


class _Tree(NamedTuple):
    leaf_of_code: np.ndarray
    ancestors: np.ndarray
    labels: list[str | None]


@dataclass(frozen=True)
class TreeAxis:
    column: Categories

    def positions(self, rows: np.ndarray) -> np.ndarray:
        return self.tree.leaf_of_code[self.column.codes.values[rows]]

    def summarize(self, rows: np.ndarray, starts: np.ndarray) -> Summary:
        leaves = self.positions(rows)
        first = self.tree.ancestors[np.minimum.reduceat(leaves, starts)]
        last = self.tree.ancestors[np.maximum.reduceat(leaves, starts)]
        common = first[np.arange(len(starts)), np.argmax(first["node"] == last["node"], axis=1)]
        labels = pa.array(self.tree.labels, pa.string()).take(np.array(common["node"]))
        ranks = as_ranks(pa.chunked_array([labels]))
        return Summary({self.column.name: labels}, [rank(ranks)], common["loss"].astype(float))

    @cached_property
    def tree(self) -> _Tree:
        hierarchy = self.column.hierarchy or {}
        paths = [
            _prefixes((ROOT, None) if label is None else hierarchy[label])
            for label in self.column.labels
        ]
        leaves_under = Counter(node for path in hierarchy.values() for node in _prefixes(path))
        rows_under: Counter[tuple] = Counter()
        counts = np.bincount(self.column.codes.values, minlength=len(paths)).tolist()
        for path, count in zip(paths, counts, strict=True):
            rows_under.update(dict.fromkeys(path, count))
        numbers = {node: number for number, node in enumerate(rows_under)}
        loss = np.array([max(leaves_under[node] - 1, 0) for node in numbers], float)
        loss /= max(len(hierarchy) - 1, 1)
        loss[numbers[(ROOT,)]] = 1
        # Siblings go from commonest to rarest, so that one cut can pool the rare ones.
        keys = [[(-rows_under[node], numbers[node]) for node in path] for path in paths]
        order = sorted(range(len(paths)), key=keys.__getitem__)
        depth = max(map(len, paths))
        downwards = [[numbers[node] for node in paths[code]] for code in order]
        ancestors = np.zeros((len(paths), depth), ANCESTOR)
        ancestors["node"] = [[path[-1]] * (depth - len(path)) + path[::-1] for path in downwards]
        ancestors["loss"] = loss[ancestors["node"]]
        return _Tree(np.argsort(order), ancestors, [node[-1] for node in numbers])


def _prefixes(path: tuple) -> list[tuple]:
    """A node is known by its whole path, since one label may stand in several places."""
    return list(accumulate((label,) for label in path))


Axis = RangeAxis | SetAxis | TreeAxis


def make_axis(column: Column, scale: Scale, top_coding: bool) -> Axis:
    extent = scale.extent or 1.0
    if isinstance(column, Numbers):
        return RangeAxis(column, extent, *(_limits(scale) if top_coding else (-np.inf, np.inf)))
    if column.hierarchy is not None:
        return TreeAxis(column)
    return OrderedAxis(column, extent) if column.order else SetAxis(column, extent)


def _limits(scale: Scale) -> tuple[float, float]:
    if scale.bottom is None or scale.top is None:
        # With so few patients every value is an extreme one, so every bound is left open.
        return np.inf, -np.inf
    return scale.bottom, scale.top
