"""Refusing, before any training, what cannot or should not be synthesized."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.synthesize.cells import is_number, is_ordered, is_text, plain, to_codes, to_numbers
from pipeline.synthesize.patients import count_holders
from pipeline.synthesize.policy import MAX_ROWS

MAX_COLUMNS = 2_500
MAX_CATEGORIES = 10_000
MAX_SAMPLED_CELLS = 500_000_000

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|nbr|mrn|ssn|identifier))$|[a-z]I[Dd]$")
_FREE_TEXT_WORDS = 4
_LEAVE_OUT = "Leave it out (--drop, or no role in the policy)"


def screen_schema(schema: pa.Schema) -> None:
    if len(schema) > MAX_COLUMNS:
        raise WardflowError(
            f"The table has {len(schema):,} columns, and synthesis takes at most {MAX_COLUMNS:,}. "
            "Leave some out."
        )
    for field in schema:
        kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        if not (is_ordered(kind) or is_text(kind) or kind in (pa.bool_(), pa.null())):
            raise WardflowError(
                f'Column "{field.name}" has type {field.type}, and synthesis takes numbers, dates, '
                f"times, categories and flags. {_LEAVE_OUT}, or convert it."
            )


def screen_request(rows: int, columns: int, seed: int | None) -> None:
    most = min(MAX_ROWS, MAX_SAMPLED_CELLS // columns)
    if not 1 <= rows <= most:
        raise WardflowError(
            f"A sample of {columns:,} columns has from 1 to {most:,} rows, not {rows:,}."
        )
    if seed is not None and seed < 0:
        raise WardflowError("The seed cannot be negative.")


def require_distinct_names(names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise WardflowError(f'{count} columns are named "{name}". Give each its own name.')


def screen_cells(table: pa.Table, categories: list[str], patients: np.ndarray, k: int) -> None:
    """Refuse identifiers, free text and more categories than a model can hold."""
    common_values: Counter[str] = Counter()
    for name in table.column_names:
        cells = plain(table[name])
        codes, distinct = to_codes(cells)
        if len(distinct) <= 2 * k:
            common_values[name] = len(distinct) * (name in categories)
            continue
        holders = count_holders(codes, patients, len(distinct))
        if name in categories:
            _screen_categories(name, distinct, holders, k)
            common_values[name] = int((holders >= k).sum())
        elif is_number(cells.type) and _is_numeric_identifier(
            name, to_numbers(distinct), holders, k
        ):
            raise _identifier_error(name, "If it is a measurement, store it with decimals.")
    if common_values.total() > MAX_CATEGORIES:
        widest, count = common_values.most_common(1)[0]
        raise WardflowError(
            f"The table has {common_values.total():,} categories, {count:,} of them in column "
            f'"{widest}", and synthesis takes at most {MAX_CATEGORIES:,}. Group them.'
        )


def _screen_categories(name: str, distinct: pa.Array, holders: np.ndarray, k: int) -> None:
    mostly_unique = len(distinct) > holders.sum() / 2
    if not mostly_unique and holders[holders < k].sum() < 0.9 * holders.sum():
        return
    if is_text(distinct.type):
        words = pc.mean(pc.count_substring(distinct, " ")).as_py() + 1
        if words >= _FREE_TEXT_WORDS:
            raise WardflowError(
                f'Column "{name}" looks like free text, which can name a patient and cannot be '
                f"synthesized. {_LEAVE_OUT}, or code it into categories."
            )
    raise _identifier_error(
        name, "If it holds codes, group them; if dates or numbers, store them as such."
    )


def _is_numeric_identifier(name: str, values: np.ndarray, holders: np.ndarray, k: int) -> bool:
    if (values != np.rint(values)).any():
        return False
    if _IDENTIFIER_NAME.search(name):
        return bool(holders[holders < k].sum() > holders.sum() / 2)
    if holders.max() > 1:
        return False
    # Measurements this dense would coincide now and then. Sparse identifiers have a fixed width.
    expected_coincidences = len(values) / max(np.median(np.diff(values)), 1) / 3
    return bool(expected_coincidences > 20 or 10**5 <= values[0] > values[-1] / 10)


def _identifier_error(name: str, otherwise: str) -> WardflowError:
    return WardflowError(
        f'Column "{name}" looks like an identifier: few of its values are shared by several '
        f"patients. {_LEAVE_OUT}, or name it with --patient. {otherwise}"
    )
