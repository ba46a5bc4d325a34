"""Exact copies of rows that only one patient has."""

import numpy as np
import pyarrow as pa
from scipy import special

from pipeline.synthesize.cells import plain
from pipeline.synthesize.figures import GateCheck
from pipeline.synthesize.gate.panel import FALSE_ALARM, RealRows, highest_share_by_chance
from pipeline.synthesize.patients import Role, count_holders, count_patients, scramble

# How much more often than held-out patients training patients may be hit.
_TOLERATED_RATIO = 1.25


def row_keys(real: pa.Table, sample: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """A number from 0 up for each row of the two tables, equal where the rows are equal."""
    hashes = np.zeros(real.num_rows + sample.num_rows, dtype=np.uint64)
    for name in real.column_names:
        cells = pa.concat_arrays([plain(real[name]), plain(sample[name])])
        codes = cells.dictionary_encode(null_encoding="encode").indices.to_numpy()
        hashes = scramble(hashes + codes.astype(np.uint64))
    keys = np.unique(hashes, return_inverse=True)[1]
    return keys[: real.num_rows], keys[real.num_rows :]


def check_copies(real: RealRows, real_keys: np.ndarray, sample_keys: np.ndarray) -> GateCheck:
    """With few columns an honest generator hits many real rows, held-out ones just as often."""
    holders = count_holders(real_keys, real.patients, max(real_keys.max(), sample_keys.max()) + 1)
    is_unique = holders[real_keys] == 1
    is_copied = is_unique & np.isin(real_keys, sample_keys)
    training, copied, held_out, held_out_copied = (
        count_patients(real.patients[rows & (real.roles == role)])
        for role in (Role.TRAIN, Role.GATE)
        for rows in (is_unique, is_copied)
    )
    by_holdout = highest_share_by_chance(held_out_copied, held_out, training) * training
    # A small holdout cannot rule out a few copies. How seldom real rows coincide can (Good-Turing).
    coincidences = (2 * np.count_nonzero(holders == 2) + 1) * len(sample_keys) / len(real_keys)
    as_held_out = held_out_copied * training / max(held_out, 1)
    expected = _TOLERATED_RATIO * max(2 * coincidences, as_held_out)
    by_chance = min(by_holdout, special.pdtrik(1 - FALSE_ALARM, expected) + 1)
    return GateCheck(
        name="copies",
        description="Training patients who have a row that no other patient has, and whose row is "
        "in the sample. The limit is what coincidence explains.",
        value=copied,
        limit=round(max(by_chance, _TOLERATED_RATIO * as_held_out)),
    )
