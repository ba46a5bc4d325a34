"""Columns that name a row or a patient. In a model they leak; in a distance they hide copies."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.evaluate.columns import codes, is_number, numbers

_KEY = re.compile(r"(.* )?(id|key|nbr|identifier|uuid)")
_PATIENT_KEY = re.compile(
    r"patient|subject|person|(.* )?(mrn|ssn|pid)"
    r"|(.* )?(patient|subject|person) ?(id|key|nbr|no|num|number|identifier|uuid)"
)
_MOST_CLASSES, _MOST_CODES = 20, 200
_EXPECTED_COINCIDENCES = 20


def words(name: str) -> list[str]:
    """patientAge, PATIENT_AGE and "Patient age" all give patient and age."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def find_identifiers(table: pa.Table, kept: Collection[str], patients: int | None) -> list[str]:
    """Keys, row numbers, names and free text, other than `kept` columns.

    `patients` is their number, if the user said which rows are whose. If not, a key that several
    rows share is refused, since it may be the patient's.
    """
    found = []
    for name in (name for name in table.column_names if name not in kept):
        column = table[name]
        distinct, filled = codes(column).bound - 1, len(column) - column.null_count
        if distinct <= _MOST_CLASSES:
            continue
        is_key = _is_key(name, distinct, len(column))
        if is_key and patients is None and distinct < filled:
            raise WardflowError(
                f'Column "{name}" looks like a key that several rows share. If it tells patients '
                "apart, give it as --patient, so that none is both trained and tested on. "
                "Otherwise leave it out with --drop."
            )
        is_text = not is_number(column.type)
        mostly_unique = distinct > (patients or len(column)) / 2
        if is_key or (is_text and mostly_unique) or (distinct == filled and _is_serial(column)):
            found.append(name)
    return found


def left_out(identifiers: list[str]) -> list[str]:
    """The note that tells the user, if there is anything to tell."""
    return [f"Left out as identifiers or free text: {', '.join(identifiers)}."] * bool(identifiers)


def _is_key(name: str, distinct: int, rows: int) -> bool:
    """A name such as admission_type_id may hold codes, so it takes many values too."""
    spaced = " ".join(words(name))
    many = distinct > min(rows / 2, max(_MOST_CODES, rows / 20))
    return bool(_PATIENT_KEY.fullmatch(spaced) or (many and _KEY.fullmatch(spaced)))


def _is_serial(unrepeated: pa.ChunkedArray) -> bool:
    """Whole numbers so dense that measurements would often have coincided."""
    if not pa.types.is_integer(unrepeated.type):
        return False
    values = numbers(unrepeated.drop_null())
    return bool(len(values) ** 2 > 2 * _EXPECTED_COINCIDENCES * np.ptp(values))
