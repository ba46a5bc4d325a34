"""How well a synthetic table keeps the relation between every pair of columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from pipeline.evaluate.columns import codes, is_number, numbers

BINS = 10
_BLOCK_CELLS = 4_000_000
_MEASURES_AT_ONCE = 50
# A sparse product does about this many times fewer multiplications a second than a dense one.
_DENSE_ADVANTAGE = 100


def pair_errors(real: pa.Table, synthetic: pa.Table) -> np.ndarray:
    """An error from 0 to 1 for each pair of columns, NaN on the diagonal and where undefined.

    Two numeric columns give half the gap between their Pearson correlations. Any other pair gives
    the total variation distance between its contingency tables, with numbers in ten bins.
    """
    measured = [i for i, column in enumerate(real.columns) if is_measure(column)]
    categories = sorted(set(range(real.num_columns)) - set(measured))
    errors = np.empty((real.num_columns, real.num_columns))
    if categories:
        left = _Levels.of(real, synthetic, categories, binned=False)
        errors[np.ix_(categories, categories)] = _contingency_errors(left, left)
        for start in range(0, len(measured), _MEASURES_AT_ONCE):
            batch = measured[start : start + _MEASURES_AT_ONCE]
            mixed = _contingency_errors(left, _Levels.of(real, synthetic, batch, binned=True))
            errors[np.ix_(categories, batch)], errors[np.ix_(batch, categories)] = mixed, mixed.T
    if measured:
        expected = _correlations(real.select(measured))
        # A column that has collapsed to a constant has lost its correlations.
        found = np.nan_to_num(_correlations(synthetic.select(measured)))
        errors[np.ix_(measured, measured)] = np.abs(expected - found) / 2
    np.fill_diagonal(errors, np.nan)
    return errors


def is_measure(column: pa.ChunkedArray) -> bool:
    """Numbers with more than two values; a flag is a category."""
    if not is_number(column.type):
        return False
    values = numbers(column)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return bool(((values > low) & (values < high)).any())


def _correlations(table: pa.Table) -> np.ndarray:
    """Pearson's r of each pair, over the rows where both are present."""
    centre = np.array([_mean(numbers(column)) for column in table.columns])
    counts, sums, squares, products = np.zeros((4, table.num_columns, table.num_columns))
    for rows in _blocks(len(table), table.num_columns):
        block = np.column_stack([numbers(column) for column in table[rows].columns]) - centre
        present = 1.0 - np.isnan(block)
        block = np.nan_to_num(block)
        counts += present.T @ present
        sums += block.T @ present
        squares += np.square(block).T @ present
        products += block.T @ block
    spread = counts * squares - sums**2
    spread[spread <= 1e-12 * counts * squares] = np.nan
    return (counts * products - sums * sums.T) / np.sqrt(spread * spread.T)


def _mean(values: np.ndarray) -> float:
    return float(np.nansum(values) / max(1, np.isfinite(values).sum()))


@dataclass(frozen=True)
class _Levels:
    """Some columns as a 0/1 matrix of every level but each column's commonest.

    Leaving those out keeps a table of a thousand rare codes sparse.
    """

    real: sparse.csr_array
    synthetic: sparse.csr_array
    in_column: sparse.csr_array  # levels by columns

    @classmethod
    def of(cls, real: pa.Table, synthetic: pa.Table, places: list[int], binned: bool) -> "_Levels":
        blocks = [_indicators(_levels(real.column(i), synthetic.column(i), binned)) for i in places]
        owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        stacked = sparse.hstack(blocks, format="csr")
        in_column = sparse.eye_array(len(blocks), format="csr")[owner]
        return cls(stacked[: len(real)], stacked[len(real) :], in_column)

    def gaps(self) -> np.ndarray:
        """Each level's real share minus its synthetic one."""
        real, synthetic = (
            np.bincount(side.indices, minlength=side.shape[1]) / side.shape[0]
            for side in (self.real, self.synthetic)
        )
        return real - synthetic


def _contingency_errors(left: _Levels, right: _Levels) -> np.ndarray:
    """All pairs at once. The cells that involve a commonest level follow from the margins."""
    gap = _joint_shares(left.real, right.real) - _joint_shares(left.synthetic, right.synthetic)
    down, across = left.in_column.T, right.in_column
    left_gaps, right_gaps = left.gaps(), right.gaps()
    neither_common = (down @ abs(gap) @ across).toarray()
    right_common = down @ np.abs(left_gaps[:, None] - (gap @ across).toarray())
    left_common = np.abs(right_gaps - (down @ gap).toarray()) @ across
    margins = (down @ left_gaps)[:, None] + right_gaps @ across
    both_common = np.abs((down @ gap @ across).toarray() - margins)
    return (neither_common + right_common + left_common + both_common) / 2


def _levels(real: pa.ChunkedArray, synthetic: pa.ChunkedArray, binned: bool) -> np.ndarray:
    """A level for each real row, then for each synthetic row. Missing is a level of its own."""
    if not is_number(real.type):
        return codes(real, synthetic).values
    values = np.concatenate([numbers(real), numbers(synthetic)])
    known = values[: len(real)][~np.isnan(values[: len(real)])]
    if binned:
        levels = np.digitize(values, np.histogram_bin_edges(known, BINS))
    else:
        levels = (values == known.min(initial=np.inf)) + 2 * (values == known.max(initial=-np.inf))
    return np.where(np.isnan(values), 0, levels + 1)


def _indicators(levels: np.ndarray) -> sparse.csc_array:
    counts = np.bincount(levels)
    counts[counts.argmax()] = 0
    rows = np.flatnonzero(counts[levels]).astype(np.int32)
    rows = rows[np.argsort(levels[rows], kind="stable")]
    starts = np.concatenate([[0], counts[counts > 0].cumsum()]).astype(np.int32)
    shape = (len(levels), len(starts) - 1)
    return sparse.csc_array((np.ones(len(rows), np.int8), rows, starts), shape=shape)


def _joint_shares(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    rows, shape = left.shape[0], (left.shape[1], right.shape[1])
    if left.nnz / rows * right.nnz / rows * _DENSE_ADVANTAGE <= shape[0] * shape[1]:
        return sparse.csr_array(left.astype(np.int32).T @ right.astype(np.int32)) / rows
    counts = np.zeros(shape)
    for part in _blocks(rows, max(shape)):
        first, second = (side[part].toarray().astype(np.float32) for side in (left, right))
        counts += first.T @ second
    return sparse.csr_array(counts / rows)


def _blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // width)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
