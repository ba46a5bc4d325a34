"""A whole table to the two matrices that models learn, and back."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from pipeline.errors import WardflowError
from pipeline.synthesize.cells import is_ordered, is_time, plain
from pipeline.synthesize.encoding.column import ColumnCodec, StoredArray
from pipeline.synthesize.encoding.intervals import Interval, find_intervals
from pipeline.synthesize.figures import ColumnFigures
from pipeline.synthesize.policy import SynthesisPolicy

_MAX_NUMERIC_CLASSES = 20
_CODE_NAME = re.compile(r"(?i:(^|[^a-z])(id|code))$|[a-z](I[Dd]|Code)$")


@dataclass(frozen=True)
class Encoded:
    """Per row, a level for each column with several, and a quantile range for each histogram."""

    levels: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: np.ndarray | slice) -> "Encoded":
        return Encoded(self.levels[rows], self.lowest[rows], self.highest[rows])


class Layout(BaseModel):
    """All that a model knows of a table.

    `shares` has the share of each level of each categorical variable, and `label` names the one
    that is given rather than generated. Numeric variable i matters only in rows where variable
    `switches[i]` is at its last level, or in all rows if that is None.
    """

    shares: list[list[float]]
    switches: list[int | None]
    label: int | None
    training_rows: int

    @property
    def sizes(self) -> list[int]:
        return [len(shares) for shares in self.shares]

    @property
    def numeric_count(self) -> int:
        return len(self.switches)


class TableCodec(BaseModel):
    """`types` holds an array of each column's own type, with a dictionary's order of values."""

    columns: dict[str, ColumnCodec]
    types: dict[str, StoredArray]
    intervals: dict[str, Interval]
    categories: list[str]

    @classmethod
    def fit(cls, table: pa.Table, patients: np.ndarray, policy: SynthesisPolicy) -> Self:
        categories = categorical_columns(table, policy)
        dates = {
            field.name: plain(table[field.name])
            for field in table.schema
            if field.name not in categories
            and (pa.types.is_date(field.type) or pa.types.is_timestamp(field.type))
        }
        intervals = find_intervals(dates, patients, policy.k)
        codec = cls(columns={}, types={}, intervals=intervals, categories=categories)
        for name in table.column_names:
            fit = ColumnCodec.of_categories if name in categories else ColumnCodec.of_numbers
            codec.columns[name] = fit(codec._cells(table, name), patients, policy.k)
            codec.types[name] = _type_holder(table[name], codec.columns[name].values)
        if not codec.varying and not codec.numeric:
            raise WardflowError(
                f"No column has two values that {policy.k} patients each share, so there is "
                "nothing to learn. Add columns or records."
            )
        return codec

    @property
    def varying(self) -> list[str]:
        """The columns that have a categorical variable."""
        return [name for name, column in self.columns.items() if column.level_count > 1]

    @property
    def numeric(self) -> list[str]:
        """The columns that have a numeric variable."""
        return [name for name, column in self.columns.items() if column.histogram]

    def encode(self, table: pa.Table) -> Encoded:
        varying, numeric = self.varying, self.numeric
        levels = np.empty((table.num_rows, len(varying)), dtype=np.int16)
        ranges = np.empty((2, table.num_rows, len(numeric)), dtype=np.float32)
        for place, name in enumerate(varying):
            levels[:, place] = self.columns[name].levels_of(self._cells(table, name))
        for place, name in enumerate(numeric):
            ranges[:, :, place] = self.columns[name].quantile_ranges(self._cells(table, name))
        return Encoded(levels, *ranges)

    def decode(self, levels: np.ndarray, quantiles: np.ndarray) -> pa.Table:
        levels_by_name = dict(zip(self.varying, np.ascontiguousarray(levels.T), strict=True))
        quantiles_by_name = dict(zip(self.numeric, quantiles.T.astype(np.float64), strict=True))
        only_level = np.zeros(len(levels), dtype=np.int16)
        cells = {
            name: column.decode(levels_by_name.get(name, only_level), quantiles_by_name.get(name))
            for name, column in self.columns.items()
        }
        for name, interval in self.intervals.items():
            kind = self.types[name].type
            cells[name] = interval.restore(cells[name], cells[interval.anchor], kind)
        return pa.table({name: _as_type_of(self.types[name], cells[name]) for name in cells})

    def layout(self, encoded: Encoded, target: str | None, training_rows: int) -> Layout:
        places = {name: place for place, name in enumerate(self.varying)}
        counts = [
            np.bincount(encoded.levels[:, place], minlength=self.columns[name].level_count)
            for name, place in places.items()
        ]
        return Layout(
            shares=[(count / len(encoded)).tolist() for count in counts],
            switches=[places.get(name) for name in self.numeric],
            label=places.get(target) if target in self.categories else None,
            training_rows=training_rows,
        )

    def figures(self) -> list[ColumnFigures]:
        return [
            ColumnFigures(name=name, kind=self._kind(name), rare_cells=column.rare_cells)
            for name, column in self.columns.items()
        ]

    def _kind(self, name: str) -> Any:
        if self.columns[name].level_count == 1 and not self.columns[name].histogram:
            return "constant"
        if name in self.categories:
            return "category"
        return "time" if is_time(self.types[name].type) else "number"

    def _cells(self, table: pa.Table, name: str) -> pa.Array:
        cells, interval = plain(table[name]), self.intervals.get(name)
        return interval.gaps(cells, plain(table[interval.anchor])) if interval else cells


def categorical_columns(table: pa.Table, policy: SynthesisPolicy) -> list[str]:
    """Columns without an order, those declared or named as codes, and a target with few values."""
    return [
        field.name
        for field in table.schema
        if not is_ordered(field.type)
        or field.name in policy.categorical
        or (pa.types.is_integer(field.type) and _CODE_NAME.search(field.name))
        or (
            field.name == policy.target
            and pc.count_distinct(plain(table[field.name])).as_py() <= _MAX_NUMERIC_CLASSES
        )
    ]


def _type_holder(column: pa.ChunkedArray, kept: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(column.type):
        return pa.nulls(1, column.type)
    dictionary = column.unify_dictionaries().chunk(0).dictionary
    in_order = dictionary.filter(pc.is_in(plain(pa.chunked_array([dictionary])), kept.drop_null()))
    indices = pa.nulls(1, column.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, in_order, ordered=column.type.ordered)


def _as_type_of(holder: pa.Array, cells: pa.Array) -> pa.Array:
    kind = holder.type
    if pa.types.is_null(kind):
        return pa.nulls(len(cells))
    if not pa.types.is_dictionary(kind):
        return cells.cast(kind)
    indices = pc.index_in(cells, plain(pa.chunked_array([holder.dictionary])))
    return pa.DictionaryArray.from_arrays(
        indices.cast(kind.index_type), holder.dictionary, ordered=kind.ordered
    )
