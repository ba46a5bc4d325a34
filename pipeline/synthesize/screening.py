"""Refusing, before any training, what cannot or should not be synthesized."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.files.numbers import is_number as looks_like_number
from pipeline.synthesize.cells import is_number, is_ordered, is_text, plain, to_codes, to_numbers
from pipeline.synthesize.encoding.table import categorical_columns
from pipeline.synthesize.patients import count_holders, count_patients
from pipeline.synthesize.policy import MAX_ROWS, SynthesisPolicy

MAX_COLUMNS = 2_500
MAX_CATEGORIES = 10_000
MAX_SAMPLED_CELLS = 500_000_000

_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid|key|nbr|mrn|ssn|amka|αμκα|identifier|(patient|subject)(id|.no)?))$"
    r"|[a-z]I[Dd]$"
)
_MAX_UNDECLARED_KEYS = 50
_CODE = r"^(0\d|[A-Za-z]+\d)"  # a postcode's leading zero, or ICD-9's V27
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


def screen_cells(table: pa.Table, patients: np.ndarray, policy: SynthesisPolicy) -> None:
    """Refuse identifiers, free text, spoilt numbers and more categories than a model can hold."""
    categories, k = set(categorical_columns(table, policy)), policy.k
    rows_are_patients = count_patients(patients) == len(patients)
    common_values: Counter[str] = Counter()
    for name in table.column_names:
        codes, distinct = to_codes(plain(table[name]))
        if len(distinct) <= 2 * k:
            common_values[name] = len(distinct) * (name in categories)
            continue
        holders = count_holders(codes, patients, len(distinct))
        if name not in policy.categorical:
            _screen_name(name, distinct, holders, k, rows_are_patients)
            _screen_stray_text(name, distinct, codes)
        if name in categories:
            _screen_categories(name, distinct, holders, k)
            common_values[name] = int((holders >= k).sum())
        elif is_number(distinct.type) and _is_numeric_identifier(to_numbers(distinct), holders, k):
            raise _identifier_error(
                name, "Give a measurement in a unit that has decimals, and a date as a date."
            )
    if common_values.total() > MAX_CATEGORIES:
        widest, count = common_values.most_common(1)[0]
        raise WardflowError(
            f"The table has {common_values.total():,} categories, {count:,} of them in column "
            f'"{widest}", and synthesis takes at most {MAX_CATEGORIES:,}. Group them.'
        )


def _screen_name(
    name: str, distinct: pa.Array, holders: np.ndarray, k: int, rows_are_patients: bool
) -> None:
    """Unless patients are told apart, the key of a patient with k rows passes for a category."""
    can_be_key = is_text(distinct.type) or (
        is_number(distinct.type) and _is_whole(to_numbers(distinct))
    )
    is_suspect = _rare_share(holders, k) > 0.5 or (
        rows_are_patients and len(distinct) > _MAX_UNDECLARED_KEYS
    )
    if can_be_key and is_suspect and _IDENTIFIER_NAME.search(name):
        raise _identifier_error(name, "If it holds codes, declare it categorical.")


def _screen_stray_text(name: str, distinct: pa.Array, codes: np.ndarray) -> None:
    """One "<0.5" would turn a measurement into categories, and its rarer values into gaps."""
    if not is_text(distinct.type) or pc.match_substring_regex(distinct, _CODE).true_count:
        return
    is_stray = ~looks_like_number(distinct).to_numpy(zero_copy_only=False)
    if 0 < is_stray.mean() < 0.5:
        rows = np.flatnonzero(np.append(is_stray, False)[codes])
        raise WardflowError(
            f'Column "{name}" holds numbers, but text in {len(rows):,} of its cells. Correct those '
            "or empty them, or declare the column categorical."
        )


def _screen_categories(name: str, distinct: pa.Array, holders: np.ndarray, k: int) -> None:
    if len(distinct) <= holders.sum() / 2 and _rare_share(holders, k) < 0.9:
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


def _is_numeric_identifier(values: np.ndarray, holders: np.ndarray, k: int) -> bool:
    if not _is_whole(values):
        return False
    gaps = np.diff(values)
    # Measurements this dense would coincide now and then, and identifiers only by mistake.
    expected_coincidences = len(values) / max(np.median(gaps), 1) / 3
    coincidences = holders.sum() - len(values)
    # Sparse identifiers have a fixed width, and are not rounded as platelet counts are.
    is_fixed_width = 10**5 <= values[0] > values[-1] / 10 and (gaps % 10).any()
    return bool(
        expected_coincidences > 20 * (coincidences + 1)
        or (is_fixed_width and _rare_share(holders, k) > 0.5)
    )


def _is_whole(values: np.ndarray) -> bool:
    return bool((values == np.rint(values)).all())


def _rare_share(holders: np.ndarray, k: int) -> float:
    return float(holders[holders < k].sum() / holders.sum())


def _identifier_error(name: str, otherwise: str) -> WardflowError:
    return WardflowError(
        f'Column "{name}" looks like an identifier. {_LEAVE_OUT}, or name it with --patient. '
        f"{otherwise}"
    )
