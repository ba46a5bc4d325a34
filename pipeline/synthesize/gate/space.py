"""Rows as points, so that each column adds at most about 1 to a squared distance."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from pipeline.synthesize.cells import places_in, plain, to_codes, to_numbers

_MAX_AXES_PER_COLUMN = 24
_Axes = Callable[[pa.Array], np.ndarray]


class RowSpace:
    """Numbers are placed by rank, so that a long tail does not hide the other columns."""

    def __init__(self, real: pa.Table, categories: list[str]) -> None:
        self._axes: dict[str, _Axes] = {}
        for name in real.column_names:
            cells = plain(real[name])
            has_order = name not in categories and cells.null_count < len(cells)
            self._axes[name] = _ranks(cells) if has_order else _corners(cells)

    def points(self, table: pa.Table) -> np.ndarray:
        parts = [axes(plain(table[name])) for name, axes in self._axes.items()]
        return np.concatenate(parts, axis=1, dtype=np.float32)


def _ranks(real: pa.Array) -> _Axes:
    values, counts = np.unique(to_numbers(real.drop_null()), return_counts=True)
    ranks = (counts.cumsum() - counts / 2) / counts.sum()

    def axes(cells: pa.Array) -> np.ndarray:
        numbers = to_numbers(cells)
        placed = np.nan_to_num(np.interp(numbers, values, ranks), nan=0.5)
        parts = [placed, np.isnan(numbers)] if real.null_count else [placed]
        return np.stack(parts, axis=1, dtype=np.float32)

    return axes


def _corners(real: pa.Array) -> _Axes:
    """Categories 1 apart: exactly if they are few, and roughly, by random signs, if many."""
    _, distinct = to_codes(real)
    count = len(distinct) + 1  # The last stands for missing and unknown.
    if count <= 3:
        corners = np.array([[0], [1], [0.5]])[-count:]
    elif count <= _MAX_AXES_PER_COLUMN:
        corners = np.eye(count) / np.sqrt(2)
    else:
        signs = np.random.default_rng(0).choice([-1, 1], (count, _MAX_AXES_PER_COLUMN))
        corners = signs / np.sqrt(2 * _MAX_AXES_PER_COLUMN)
    corners = corners.astype(np.float32)
    return lambda cells: corners[places_in(cells, distinct)]
