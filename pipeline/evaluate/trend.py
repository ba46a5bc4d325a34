"""How well a synthetic table keeps the relation between every pair of columns."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy import sparse

from pipeline.evaluate.columns import codes, is_number, numbers

BINS = 10
_BLOCK_CELLS = 4_000_000
# A sparse product does about this many times fewer multiplications a second than a dense one.
_DENSE_ADVANTAGE = 100


def pair_errors(real: pa.Table, synthetic: pa.Table) -> np.ndarray:
    """An error from 0 to 1 for each pair of columns, NaN on the diagonal and where undefined.

    Two numeric columns give half the gap between their Pearson correlations. Any other pair gives
    the total variation distance between its contingency tables, with numbers in ten bins.
    """
    measured = [i for i, column in enumerate(real.columns) if is_measure(column)]
    errors = np.empty((real.num_columns, real.num_columns))
    if len(measured) < real.num_columns:
        errors = _contingency_errors(real, synthetic, set(measured))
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


def _contingency_errors(real: pa.Table, synthetic: pa.Table, measured: set[int]) -> np.ndarray:
    """All pairs at once, from co-occurrence counts of every level but each column's commonest.

    The cells that involve a commonest level follow from the margins. Leaving them out keeps a
    table of a thousand rare codes sparse.
    """
    indicators = [
        _indicators(_levels(real.column(i), synthetic.column(i), i in measured))
        for i in range(real.num_columns)
    ]
    owner = np.repeat(np.arange(len(indicators)), [block.shape[1] for block in indicators])
    membership = sparse.eye_array(len(indicators), format="csr")[owner]
    stacked = sparse.hstack(indicators, format="csr")
    del indicators
    gap = _joint_shares(stacked[: len(real)]) - _joint_shares(stacked[len(real) :])
    level_gap = gap.diagonal()
    column_gap = membership.T @ level_gap
    by_column = (gap @ membership).toarray()
    neither_common = (membership.T @ abs(gap) @ membership).toarray()
    one_common = membership.T @ np.abs(level_gap[:, None] - by_column)
    both_common = np.abs(membership.T @ by_column - column_gap[:, None] - column_gap)
    return (neither_common + one_common + one_common.T + both_common) / 2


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


def _joint_shares(indicators: sparse.csr_array) -> sparse.csr_array:
    rows, levels = indicators.shape
    if (indicators.nnz / rows) ** 2 * _DENSE_ADVANTAGE <= levels**2:
        counted = indicators.astype(np.int32)
        return sparse.csr_array(counted.T @ counted) / rows
    counts = np.zeros((levels, levels))
    for part in _blocks(rows, levels):
        block = indicators[part].toarray().astype(np.float32)
        counts += block.T @ block
    return sparse.csr_array(counts / rows)


def _blocks(rows: int, width: int) -> Iterator[slice]:
    step = max(1, _BLOCK_CELLS // width)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
