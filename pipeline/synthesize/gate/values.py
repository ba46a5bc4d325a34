"""Checks of single cells and rows, from the real table and the sample alone."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pipeline.synthesize.cells import places_in, plain, to_codes, to_numbers
from pipeline.synthesize.constraints import breaks_any
from pipeline.synthesize.figures import GateCheck
from pipeline.synthesize.gate.panel import RealRows
from pipeline.synthesize.patients import count_holders, shared_limits
from pipeline.synthesize.policy import Constraint


def check_rare_values(real: RealRows, sample: pa.Table, categories: list[str], k: int) -> GateCheck:
    rare_cells = 0
    for name in sample.column_names:
        count = _rare_categories if name in categories else _extremes
        rare_cells += count(plain(real.table[name]), real.patients, plain(sample[name]), k)
    return GateCheck(
        name="rare_values",
        description=f"Synthetic cells with a category, or a value as extreme, as fewer than {k} "
        "real patients have.",
        value=rare_cells,
        limit=0,
    )


def check_constraints(sample: pa.Table, constraints: Sequence[Constraint]) -> GateCheck:
    return GateCheck(
        name="constraints",
        description=f"Synthetic rows that break a constraint ({len(constraints)} declared).",
        value=breaks_any(sample, constraints).sum(),
        limit=0,
    )


def _rare_categories(real: pa.Array, patients: np.ndarray, emitted: pa.Array, k: int) -> int:
    codes, distinct = to_codes(real)
    common = distinct.filter(count_holders(codes, patients, len(distinct)) >= k)
    return int((places_in(emitted.drop_null(), common) < 0).sum())


def _extremes(real: pa.Array, patients: np.ndarray, emitted: pa.Array, k: int) -> int:
    numbers = to_numbers(emitted.drop_null())
    limits = shared_limits(to_numbers(real), patients, k)
    if limits is None:
        return len(numbers)
    return int(((numbers < limits.low) | (numbers > limits.high)).sum())
