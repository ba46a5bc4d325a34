"""The chance of picking out a patient, for someone who knows all their quasi-identifiers."""

import numpy as np
import pyarrow as pa

from pipeline.evaluate.columns import row_codes
from pipeline.evaluate.metrics import Z_95


def row_risks(known: pa.Table, patients: np.ndarray) -> np.ndarray:
    """For each row, one over the number of patients who look the same in these columns."""
    classes = row_codes(known).astype(np.int64)
    span = int(patients.max()) + 1
    members = np.unique(classes * span + patients)
    return 1 / np.bincount(members // span)[classes]


def synthetic_risk(
    known: pa.Table,
    synthetic: pa.Table,
    patients: np.ndarray,
    trained: np.ndarray,
    held_out: np.ndarray,
) -> float:
    """The same chance, counted where a synthetic row repeats a patient's values.

    Such matches also happen by luck, so the held-out patients' rate is taken off the training
    patients'. The result is the top of that difference's 95% interval.
    """
    real_rows, synthetic_rows = np.split(row_codes(known, synthetic), [len(known)])
    exposure = np.isin(real_rows, synthetic_rows) * row_risks(known, patients)
    members, strangers = exposure[trained], exposure[held_out]
    error = np.sqrt(members.var() / len(members) + strangers.var() / len(strangers))
    excess = max(0, members.mean() - strangers.mean()) + Z_95 * error
    # No match at all still leaves room for about one in the patients tried.
    return float(max(excess, 1 / len(members)))
