"""How one column, released or original, becomes features."""

import json
from collections.abc import Collection, Sequence
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from pipeline.anonymize.hierarchy import ROOT, Hierarchy
from pipeline.anonymize.values import as_bounds, as_labels, distinct_values, natural_kind
from pipeline.errors import WardflowError


class NumberFeature(BaseModel):
    """The midpoint, and a flag if the column had missing values. Dates count days from 1970."""

    kind: Literal["number"] = "number"
    column: str
    lowest: float  # these two stand in for open bounds
    highest: float
    typical: float  # stands in for a missing value
    flags_missing: bool

    @property
    def names(self) -> list[str]:
        return [self.column, f"{self.column}=missing"][: 1 + self.flags_missing]

    def sources(self, present: Collection[str]) -> list[str]:
        bounds = [f"{self.column}_min", f"{self.column}_max"]
        return bounds if self.column not in present and bounds[0] in present else [self.column]

    def fill(self, out: np.ndarray, *columns: pa.ChunkedArray) -> None:
        low, high = (_numbers(self.column, column) for column in (columns[0], columns[-1]))
        out[:, 0] = np.nan_to_num(self.midpoints(low, high), nan=self.typical)
        if self.flags_missing:
            out[:, 1] = np.isnan(low) / 2 + np.isnan(high) / 2

    def midpoints(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        high = np.nan_to_num(high, nan=np.nan, neginf=self.lowest, posinf=self.highest)
        low = np.nan_to_num(low, nan=self.lowest, neginf=self.lowest, posinf=self.highest)
        return low / 2 + high / 2


class CategoryFeature(BaseModel):
    """A feature for each category or node. A value also counts for the nodes above it."""

    kind: Literal["category"] = "category"
    column: str
    categories: list[str | None]
    ancestors: dict[str, list[str]] = {}

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={'missing' if c is None else c}" for c in self.categories]

    def sources(self, present: Collection[str]) -> list[str]:
        return [self.column]

    def fill(self, out: np.ndarray, *columns: pa.ChunkedArray) -> None:
        rows, codes, labels, shares = _members(columns[0])
        features = {category: index for index, category in enumerate(self.categories)}
        lit = [[features[n] for n in self._nodes(label) if n in features] for label in labels]
        for depth in range(max(map(len, lit))):
            targets = np.array([found[depth] if depth < len(found) else -1 for found in lit])[codes]
            known = targets >= 0
            np.add.at(out, (rows[known], targets[known]), shares[known])

    def _nodes(self, label: str | None) -> Collection[str | None]:
        if label is None:
            return [None]
        stem = label.removesuffix(ROOT)
        prefixes = (stem[:length] + ROOT for length in range(1, min(len(stem), 32) + 1))
        return {label, *prefixes, *self.ancestors.get(label, ())}


Feature = Annotated[NumberFeature | CategoryFeature, Field(discriminator="kind")]


def learn_features(
    table: pa.Table, categorical: Sequence[str], hierarchies: dict[str, Hierarchy], limit: int
) -> list[Feature]:
    features: list[Feature] = []
    for name in table.column_names:
        stem = name[:-4]
        if name.endswith(("_min", "_max")) and _is_range(table, stem):
            if name.endswith("_min"):
                features.append(_learn_number(stem, table[name], table[f"{stem}_max"]))
        elif name in categorical or natural_kind(table[name].type) == "category":
            features.append(_learn_categories(name, table[name], hierarchies.get(name, {}), limit))
        else:
            features.append(_learn_number(name, table[name], table[name]))
    return features


def _is_range(table: pa.Table, stem: str) -> bool:
    names = [f"{stem}_min", f"{stem}_max"]
    if stem in table.column_names or not set(names) <= set(table.column_names):
        return False
    return all(_holds_numbers(table[name]) for name in names)


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    return natural_kind(column.type) != "category" or column.null_count == len(column)


def _numbers(name: str, column: pa.ChunkedArray) -> np.ndarray:
    if not _holds_numbers(column) and not pa.types.is_boolean(column.type):
        raise WardflowError(f'Column "{name}" holds text, but the encoder learnt it as numbers.')
    return as_bounds(column)


def _learn_number(name: str, lows: pa.ChunkedArray, highs: pa.ChunkedArray) -> NumberFeature:
    low, high = _numbers(name, lows), _numbers(name, highs)
    finite = np.concatenate([low[np.isfinite(low)], high[np.isfinite(high)]])
    lowest, typical, highest = np.quantile(finite, [0, 0.5, 1]) if len(finite) else (0, 0, 0)
    missing = bool(np.isnan(low).any())
    return NumberFeature(
        column=name, lowest=lowest, highest=highest, typical=typical, flags_missing=missing
    )


def _learn_categories(
    name: str, column: pa.ChunkedArray, hierarchy: Hierarchy, limit: int
) -> CategoryFeature:
    _, codes, labels, shares = _members(column)
    weights = np.bincount(codes, shares, minlength=len(labels))
    commonest = np.sort(np.argsort(-weights, kind="stable")[:limit])
    categories = [labels[code] for code in commonest if weights[code]]
    kept = set(categories) - {ROOT}
    ancestors = {
        node: [above for above in path[:depth] if above in kept]
        for path in hierarchy.values()
        for depth, node in enumerate(path)
    }
    return CategoryFeature(column=name, categories=categories, ancestors=ancestors)


def _members(
    column: pa.ChunkedArray,
) -> tuple[np.ndarray, np.ndarray, list[str | None], np.ndarray]:
    """For every member of every row's set: the row, a code into the labels, and its share."""
    column = _parse_sets(column)
    if not pa.types.is_nested(column.type):
        return np.arange(len(column)), *as_labels(column), np.ones(len(column))
    rows = pc.list_parent_indices(column).to_numpy()
    return rows, *as_labels(pc.list_flatten(column)), 1 / np.bincount(rows)[rows]


def _parse_sets(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """In a CSV file, sets are JSON arrays."""
    if column.type not in (pa.string(), pa.large_string()) or column.null_count:
        return column
    if not pc.all(pc.starts_with(column, "[")).as_py():
        return column
    places, texts = distinct_values(column)
    try:
        sets = pa.array(map(json.loads, texts.to_pylist()), pa.list_(pa.string()))
    except (ValueError, pa.ArrowException):
        return column
    return pa.chunked_array([sets.take(places)])
