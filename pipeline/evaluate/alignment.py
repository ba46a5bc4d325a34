"""The tables of a comparison, with the same columns in the same order and of the same kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.anonymize.values import as_arrow
from pipeline.errors import WardflowError
from pipeline.evaluate.columns import (
    Frame,
    conform,
    is_number,
    refuse_spoilt_numbers,
    require_columns,
    require_patient_keys,
    require_usable,
    row_codes,
)
from pipeline.evaluate.folds import patient_ids
from pipeline.evaluate.identifiers import find_identifiers, left_out
from pipeline.evaluate.privacy import repeated_identifiers

MIN_ROWS = 10


@dataclass(frozen=True)
class Side:
    """One table without its identifiers. If it has no patient key, each row is a patient."""

    table: pa.Table
    patients: np.ndarray  # dense ids

    @property
    def patient_count(self) -> int:
        return int(self.patients.max()) + 1


@dataclass(frozen=True)
class Aligned:
    real: Side
    holdout: Side
    synthetic: dict[str, Side]
    identifier_leaks: dict[str, list[str]]  # by synthetic table
    notes: list[str]


def align(
    real: Frame,
    synthetic: Mapping[str, Frame],
    holdout: Frame,
    *,
    target: str | None,
    categorical: Sequence[str],
    drop: Sequence[str],
    patient: str | None,
) -> Aligned:
    real, holdout = as_arrow(real), as_arrow(holdout)
    given = {name: as_arrow(table) for name, table in synthetic.items()}
    targets, keys = ([] if name is None else [name] for name in (target, patient))
    elsewhere = {name for table in [holdout, *given.values()] for name in table.column_names}
    require_columns(real, [name for name in drop if name not in elsewhere], "--drop")
    require_columns(real, categorical, "--categorical")
    patients = None if patient is None else _count_patients(real, holdout, patient)
    features = _without(real, [*drop, *keys])
    require_usable(features, "The real table")
    require_columns(features, targets, "The target")
    refuse_spoilt_numbers(features, [*targets, *categorical])

    identifiers = find_identifiers(features, [*targets, *categorical], patients)
    # Any two tables may number their rows alike, so only the patient's key and text can tell.
    telling = real.select([*keys, *(n for n in identifiers if not is_number(real[n].type))])
    unused = [*drop, *keys, *identifiers]
    trained, held_out = _conformed(real, holdout, unused, categorical, "the holdout")

    def side(table: pa.Table, source: pa.Table) -> Side:
        has_keys = patient in source.column_names and not source[patient].null_count
        return Side(table, patient_ids(source[patient] if has_keys else None, len(table)))

    return Aligned(
        real=side(trained, real),
        holdout=side(held_out, holdout),
        synthetic={
            name: side(
                _conformed(trained, table, unused, categorical, f'the table "{name}"')[1], table
            )
            for name, table in given.items()
        },
        identifier_leaks={
            name: list(repeated_identifiers(telling, holdout, table))
            for name, table in given.items()
        },
        notes=left_out(identifiers),
    )


def _without(table: pa.Table, names: Sequence[str]) -> pa.Table:
    return table.select([column for column in table.column_names if column not in names])


def _conformed(
    real: pa.Table, other: pa.Table, drop: Sequence[str], categorical: Sequence[str], name: str
) -> tuple[pa.Table, pa.Table]:
    real, other = _without(real, drop), _without(other, drop)
    if not real.num_columns:
        raise WardflowError("No column is left to compare, apart from identifiers and --drop.")
    real, other = conform(real, other, categorical, name)
    for table, called in ((real, "the real table"), (other, name)):
        if len(table) < MIN_ROWS:
            raise WardflowError(f"There are {len(table)} rows in {called}; it needs {MIN_ROWS}.")
    return real, other


def _count_patients(real: pa.Table, holdout: pa.Table, patient: str) -> int:
    """The real table's. None of them may be in the holdout."""
    for table, called in ((real, "the real table"), (holdout, "the holdout")):
        require_columns(table, [patient], f"--patient, in {called}")
        require_patient_keys(table, patient)
    keys = conform(real.select([patient]), holdout.select([patient]), [patient], "the holdout")
    trained, held_out = map(np.unique, np.split(row_codes(*keys), [len(real)]))
    if shared := len(np.intersect1d(trained, held_out)):
        raise WardflowError(
            f"{shared:,} patients are in both the real table and the holdout, which would hide a "
            "leak and flatter the models. Split the rows by patient."
        )
    return len(trained)
