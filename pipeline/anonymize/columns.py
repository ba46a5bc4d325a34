"""The columns of a table that the policy protects, checked and ready for arithmetic."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.anonymize.hierarchy import Hierarchy, prefix_hierarchy, without_lone_nodes
from pipeline.anonymize.keys import Codes, rank
from pipeline.anonymize.policy import MAX_CATEGORIES, MondrianPolicy
from pipeline.anonymize.values import Kind, as_labels, as_numbers, kind_of
from pipeline.errors import WardflowError

MISSING = -np.inf


@dataclass(frozen=True)
class Numbers:
    """Numbers or dates. They are converted on each use, to spare a second copy of the table."""

    name: str
    kind: Kind
    source: pa.ChunkedArray

    def values(self) -> np.ndarray:
        """Missing sorts below everything."""
        numbers = as_numbers(self.source)
        if not self.source.null_count and not pa.types.is_floating(self.source.type):
            return numbers
        if np.isinf(numbers).any():
            raise_for_rows(self.name, np.isinf(numbers), "is infinite", "Correct it or empty it")
        return np.fmax(numbers, MISSING)

    @property
    def codes(self) -> Codes:
        if pa.types.is_signed_integer(self.source.type) and not self.source.null_count:
            return rank(self.source.to_numpy().astype(np.int64, copy=False))
        return rank(self.values())


@dataclass(frozen=True)
class Categories:
    name: str
    codes: Codes
    labels: list[str | None]
    order: list[str] | None
    hierarchy: Hierarchy | None
    kind: Kind = "category"

    def places_in_order(self) -> np.ndarray:
        """Each label's place in the declared order, with -1 for missing."""
        places = {label: place for place, label in enumerate([None, *(self.order or [])], -1)}
        return np.array([places[label] for label in self.labels])


Column = Numbers | Categories


def read_columns(
    table: pa.Table, policy: MondrianPolicy, hierarchies: dict[str, Hierarchy]
) -> dict[str, Column]:
    """The quasi-identifiers and the sensitive columns, by name."""
    for name in policy.columns:
        data_type = table[name].type
        if pa.types.is_nested(data_type) or isinstance(data_type, pa.BaseExtensionType):
            raise WardflowError(
                f'Column "{name}" has the type {data_type}. '
                "Only numbers, dates, booleans and text can be released."
            )
    names = [*policy.quasi_identifiers, *(policy.sensitive if policy.l or policy.t else [])]
    return {name: _read(name, table[name], policy, hierarchies.get(name)) for name in names}


def raise_for_rows(name: str, faulty: np.ndarray, fault: str, fix: str) -> None:
    count, first = np.count_nonzero(faulty), np.argmax(faulty) + 1
    others = f" and in {count - 1:,} more" if count > 1 else ""
    raise WardflowError(f'Column "{name}": the value in data row {first}{others} {fault}. {fix}.')


def _read(
    name: str, source: pa.ChunkedArray, policy: MondrianPolicy, hierarchy: Hierarchy | None
) -> Column:
    kind = kind_of(name, source.type, policy)
    if kind != "category":
        return Numbers(name, kind, source)
    is_span = pa.types.is_duration(source.type) or pa.types.is_time(source.type)
    if is_span and name not in policy.declared_categories:
        raise WardflowError(f'Column "{name}" holds times or durations. Convert it to a number.')
    codes, labels = as_labels(source)
    present = [label for label in labels if label is not None]
    if len(present) > MAX_CATEGORIES:
        raise WardflowError(
            f'Column "{name}" has {len(present):,} categories and the limit is '
            f"{MAX_CATEGORIES:,}. Shorten its codes, or leave it out if it is an identifier."
        )
    if name in policy.prefixes:
        hierarchy = without_lone_nodes(prefix_hierarchy(present))
    order = policy.ordered.get(name)
    if listed := hierarchy or order:
        known = {None, *listed}
        unlisted = np.array([label not in known for label in labels])
        if unlisted.any():
            place = "its declared order" if order else f"the hierarchy {policy.hierarchies[name]}"
            raise_for_rows(name, unlisted[codes], f"is not in {place}", "Add it there")
    return Categories(name, Codes(codes, len(labels)), labels, order, hierarchy)
