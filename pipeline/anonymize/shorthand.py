"""`mondrian`: anonymizing a table in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from pipeline.anonymize.anonymizer import Anonymized, apply_policy
from pipeline.anonymize.columns import raise_for_rows
from pipeline.anonymize.policy import Effort, MondrianPolicy
from pipeline.anonymize.values import as_arrow, distinct_values
from pipeline.errors import WardflowError
from pipeline.files.measures import NUMBER_OR_DATE, are_unread_measures


def mondrian(
    frame: Any,
    qi: str | Sequence[str],
    *,
    k: int = 11,
    effort: Effort = "best",
    patient: str | None = None,
    keep: str | Sequence[str] = (),
    sensitive: str | Sequence[str] = (),
    target: str | None = None,
    seed: int | None = None,
    **settings: Any,
) -> Anonymized:
    """Anonymize a pandas or Arrow table.

    Only the columns in `qi`, `sensitive`, `keep` and `target` are released. `patient` names the
    column that tells patients apart; without it every row counts as a patient. `settings` are the
    other fields of MondrianPolicy, such as `l`, `t`, `categorical` and `hierarchies`.
    """
    policy = make_policy(qi, keep, sensitive, target, k=k, effort=effort, **settings)
    return anonymize_with_patient(frame, policy, patient, seed)


def anonymize_with_patient(
    frame: Any, policy: MondrianPolicy, patient: str | None, seed: int | None = None
) -> Anonymized:
    """`apply_policy` for a table that has its patient key as a column."""
    if patient in policy.columns:
        raise WardflowError(f'Column "{patient}" identifies patients, so it cannot be released.')
    table = as_arrow(frame, [*policy.columns, *([patient] if patient else [])])
    for name in policy.quasi_identifiers:
        if name not in policy.declared_categories:
            _refuse_stray_text(name, table[name])
    for name in policy.sensitive if policy.l else ():
        if name not in policy.declared_categories:
            _refuse_respellings(name, table[name])
    patients = _patient_numbers(table, patient) if patient and len(table) else None
    return apply_policy(table, _with_own_orders(policy, table), patients=patients, seed=seed)


def make_policy(
    qi: str | Sequence[str],
    keep: str | Sequence[str],
    sensitive: str | Sequence[str],
    target: str | None,
    **settings: Any,
) -> MondrianPolicy:
    qi, keep, sensitive = ([n] if isinstance(n, str) else list(n) for n in (qi, keep, sensitive))
    if target is not None and target not in [*keep, *sensitive]:
        keep.append(target)
    try:
        return MondrianPolicy(
            quasi_identifiers=qi, sensitive=sensitive, plain=keep, target=target, **settings
        )
    except ValidationError as error:
        problem = error.errors()[0]
        place = "".join(f"{part}: " for part in problem["loc"])
        raise WardflowError(f"{place}{problem['msg'].removeprefix('Value error, ')}.") from None


def _refuse_stray_text(name: str, column: pa.ChunkedArray) -> None:
    """Numbers or dates left as text would be categories, whose sets show every extreme value."""
    if column.type not in (pa.string(), pa.large_string()):
        return
    places, texts = distinct_values(column)
    measured = pc.match_substring_regex(texts, NUMBER_OR_DATE).to_numpy(zero_copy_only=False)
    if len(texts) / 2 < measured.sum() < len(texts):
        fix = "Correct it or empty it, or declare the column categorical"
        stray = np.append(~measured, False)[places]
        raise_for_rows(name, stray, "is text among numbers or dates", fix)
    if are_unread_measures(texts):
        raise WardflowError(
            f'Column "{name}" holds numbers or dates as text. Write them without units, with one '
            "decimal mark, and as real dates with four-digit years, or declare it categorical."
        )


def _refuse_respellings(name: str, column: pa.ChunkedArray) -> None:
    """A class with HIV and hiv alone would pass for diverse."""
    places, texts = distinct_values(column)
    if texts.type in (pa.string(), pa.large_string()):
        folded = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
        respelled = pc.index_in(folded, folded).to_numpy() != np.arange(len(texts))
        if respelled.any():
            fault = "differs from another only in letter case or spaces, and l would count both"
            fix = "Spell them alike, or declare the column categorical"
            raise_for_rows(name, np.append(respelled, False)[places], fault, fix)


def _patient_numbers(table: pa.Table, name: str) -> np.ndarray:
    numbers, _ = distinct_values(table[name])
    if numbers.min() < 0:
        raise_for_rows(name, numbers < 0, "is missing", "Give every row its patient")
    return numbers


def _with_own_orders(policy: MondrianPolicy, table: pa.Table) -> MondrianPolicy:
    """An ordered pandas categorical brings its order with it."""
    orders = {
        name: table[name].combine_chunks().dictionary.cast(pa.string()).to_pylist()
        for name in [*policy.quasi_identifiers, *policy.sensitive]
        if pa.types.is_dictionary(table[name].type)
        and table[name].type.ordered
        and name not in [*policy.hierarchies, *policy.prefixes]
    }
    usable = {name: order for name, order in orders.items() if len(order) > 1}
    return policy.model_copy(update={"ordered": usable | policy.ordered})
