"""The privacy gate: does a sample give away its training patients?

Training patients are compared with held-out patients, whom the model never saw. A generator that
has learnt only the population treats the two alike.
"""

import logging

import numpy as np
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.synthesize.figures import GateResult
from pipeline.synthesize.fitting import Fitted
from pipeline.synthesize.gate.closeness import check_closeness
from pipeline.synthesize.gate.copies import check_copies, row_keys
from pipeline.synthesize.gate.membership import check_losses
from pipeline.synthesize.gate.panel import RealRows
from pipeline.synthesize.gate.values import check_constraints, check_rare_values
from pipeline.synthesize.patients import patient_numbers, renumber

log = logging.getLogger(__name__)


def run_gate(
    fitted: Fitted, table: pa.Table, sample: pa.Table, *, patients: np.ndarray | None = None
) -> GateResult:
    """Judge the very sample to be released. `table` and `patients` are those of the fit."""
    generator = fitted.generator
    names, categories = list(generator.codec.columns), generator.codec.categories
    _require_matching(fitted, table, sample, patients)
    numbers = renumber(patient_numbers(patients, table.num_rows))
    real = RealRows(table.select(names), numbers, fitted.roles)
    sample = sample.select(names).cast(real.table.schema.remove_metadata())
    log.info("Running the privacy gate on %s rows", f"{sample.num_rows:,}")
    real_keys, sample_keys = row_keys(real.table, sample)
    distinct_rows = np.unique(sample_keys, return_index=True)[1]
    return GateResult(
        checks=[
            check_rare_values(real, sample, categories, generator.policy.k),
            check_constraints(sample, generator.policy.constraints),
            check_copies(real, real_keys, sample_keys),
            *check_closeness(real, sample.take(distinct_rows), categories),
            check_losses(real, generator),
        ]
    )


def _require_matching(
    fitted: Fitted, table: pa.Table, sample: pa.Table, patients: np.ndarray | None
) -> None:
    names = set(fitted.generator.codec.columns)
    if (
        table.num_rows != len(fitted.roles)
        or not names <= set(table.column_names)
        or fitted.figures.patients_known != (patients is not None)
    ):
        raise WardflowError("The gate needs the table and the patients that the fit was given.")
    if set(sample.column_names) != names or not sample.num_rows:
        raise WardflowError("The gate needs a sample with rows, and with the generator's columns.")
