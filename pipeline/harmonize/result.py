"""What harmonizing gives: the analysis table, the keys behind it, and where every row went."""

from dataclasses import dataclass
from datetime import date

import pyarrow as pa
from pydantic import BaseModel


class EntityCounts(BaseModel):
    """`read` is `used` plus all of `rejected` and `excluded`, which are by reason.

    `unreadable` counts values by field. Their rows are among the rejected or, if the value was
    only descriptive and is now missing, among the used.
    """

    read: int = 0
    used: int = 0
    rejected: dict[str, int] = {}
    excluded: dict[str, int] = {}
    unreadable: dict[str, int] = {}

    @property
    def judged(self) -> int:
        return self.read - sum(self.excluded.values())


class Counts(BaseModel):
    """`stays_formed` is `not_final` plus `ended_in_death` plus `rows_out`.

    In a flat table or `diagnoses`, each row counts as one stay formed.
    """

    entities: dict[str, EntityCounts]
    stays_formed: int
    not_final: int = 0
    ended_in_death: int = 0
    rows_out: int


@dataclass(frozen=True)
class SourceKeys:
    """Who is who in the source."""

    merges: pa.Table  # old, patient
    owners: pa.Table  # record, patient: every encounter in the source
    opt_outs: pa.Array  # surviving patients' keys


@dataclass(frozen=True)
class Harmonized(SourceKeys):
    table: pa.Table  # the analysis columns, without keys
    patients: pa.Array | None  # per row, the surviving patient's key
    records: pa.Array | None  # per row, the keys of its encounters
    as_of: date
    latest_event: date | None
    counts: Counts

    def numbered(self, column: str) -> pa.Table:
        """The table, with a first column that tells patients apart without giving their keys."""
        assert self.patients is not None
        numbers = self.patients.dictionary_encode().indices.cast(pa.int64())
        return self.table.add_column(0, column, numbers)
