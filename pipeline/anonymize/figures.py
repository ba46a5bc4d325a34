"""What an anonymization cost and what it bought. No figure is a cell value."""

import numpy as np
from pydantic import BaseModel

from pipeline.anonymize.keys import Codes
from pipeline.anonymize.membership import Membership


class Risk(BaseModel):
    """The chances of someone who knows a patient's quasi-identifiers and that they are here."""

    highest: float  # 1 / patients, in the smallest class
    average: float  # the same, averaged over rows
    unique_patients: float  # the share of patients who are alone in some class
    largest_patient_share: float  # the most of one class's rows that one patient holds
    uniform_classes: dict[str, int]  # by target or sensitive column: classes with a single value
    uniform_rows: dict[str, float]  # the share of rows in those classes


class Figures(BaseModel):
    rows: int
    patients: int
    classes: int
    groups: int
    smallest_class: int  # in patients
    gil: float
    gil_by_column: dict[str, float]
    dm: int
    c_avg: float
    risk_before: Risk
    risk_after: Risk


def measure_risk(members: Membership, patients: Codes, telling: dict[str, Codes]) -> Risk:
    """`telling` holds the columns that a class gives away when all its rows agree."""
    class_patients, class_rows = members.patients_per_class, members.rows_per_class
    starts = members.first_row_of_class
    alone = np.zeros(patients.bound, bool)
    alone[patients.values[members.rows[starts[class_patients == 1]]]] = True
    largest_member = np.maximum.reduceat(members.rows_per_member, members.class_starts)
    uniform = {
        name: _is_uniform(codes.values[members.rows], starts) for name, codes in telling.items()
    }
    rows = len(members.rows)
    return Risk(
        highest=1 / class_patients.min(),
        average=(class_rows / class_patients).sum() / rows,
        unique_patients=np.count_nonzero(alone) / patients.bound,
        largest_patient_share=(largest_member / class_rows).max(),
        uniform_classes={name: int(found.sum()) for name, found in uniform.items()},
        uniform_rows={name: class_rows[found].sum() / rows for name, found in uniform.items()},
    )


def _is_uniform(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.minimum.reduceat(values, starts) == np.maximum.reduceat(values, starts)
