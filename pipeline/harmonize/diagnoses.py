"""One row per patient, one 0/1 column per ICD category."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.harmonize.stays import Stays


def diagnoses(conditions: pa.Table) -> Stays:
    """A patient without any usable code has no row: their diagnoses are unknown, not absent."""
    patients, rows = _numbered(conditions["patient"])
    categories, columns = _numbered(conditions["category"])
    # A byte a cell, since the table is mostly zeros and thousands of columns wide.
    flags = np.zeros((len(categories), len(patients)), np.int8)
    flags[columns, rows] = 1
    table = pa.table(dict(zip(categories.to_pylist(), flags, strict=True)))
    return Stays(table, patients, one_key_each(patients))


def one_key_each(keys: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(keys) + 1, dtype=np.int32), keys)


def _numbered(values: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    distinct = values.unique().sort()
    return distinct, pc.index_in(values, distinct).to_numpy()
