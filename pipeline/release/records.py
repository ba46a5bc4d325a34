"""A harmonized table with its source keys replaced by keyed hashes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.harmonize import Harmonized, SourceKeys
from pipeline.harmonize.diagnoses import one_key_each
from pipeline.release.hashes import Hashes, Mask, column, numbered
from pipeline.release.key import Key

_PATIENT, _ENCOUNTERS, _CONTENT = "wardflow:patient", "wardflow:encounters", "wardflow:content"


@dataclass(frozen=True)
class Records:
    """Each array has one entry per row of `table`."""

    table: pa.Table
    patients: Hashes
    encounters: pa.ListArray
    contents: Hashes

    def __len__(self) -> int:
        return self.table.num_rows

    @property
    def all_encounters(self) -> Hashes:
        return self.encounters.flatten().to_numpy()

    @property
    def row_of_encounter(self) -> NDArray[np.int64]:
        """Pairs with `all_encounters`."""
        return np.repeat(np.arange(len(self)), self.encounters.value_lengths().to_numpy())

    @property
    def first_encounters(self) -> Hashes:
        return pc.list_element(self.encounters, 0).to_numpy()

    def rows_with(self, encounters: Mask) -> Mask:
        """The rows that hold any marked entry of `all_encounters`."""
        rows = np.zeros(len(self), bool)
        rows[self.row_of_encounter[encounters]] = True
        return rows

    def take(self, rows: NDArray[np.int64]) -> Self:
        return type(self)(
            self.table.take(rows),
            self.patients[rows],
            self.encounters.take(rows),
            self.contents[rows],
        )

    def pack(self) -> pa.Table:
        """One table, for handing to the next step."""
        return (
            self.table.append_column(_PATIENT, pa.array(self.patients))
            .append_column(_ENCOUNTERS, self.encounters)
            .append_column(_CONTENT, pa.array(self.contents))
        )

    @classmethod
    def unpack(cls, packed: pa.Table) -> Self:
        return cls(
            packed.drop_columns([_PATIENT, _ENCOUNTERS, _CONTENT]),
            column(packed, _PATIENT),
            packed[_ENCOUNTERS].combine_chunks(),
            column(packed, _CONTENT),
        )


@dataclass(frozen=True)
class Identities:
    """Who is who in the source tonight."""

    encounters: Hashes
    owners: Hashes  # the patient of each encounter
    merged_away: Hashes
    merged_into: Hashes
    opted_out: Hashes  # by the source's own table
    listed: Hashes  # by the opt-out file


def hash_identities(source: SourceKeys, listed: pa.Array, key: Key) -> Identities:
    """`listed` are the keys of patients who opted out outside the source."""
    patients = (source.owners["patient"], *source.merges.columns, source.opt_outs, listed)
    return Identities(key.encounters(source.owners["record"]), *map(key.patients, patients))


def pseudonymize(harmonized: Harmonized, key: Key) -> Records:
    contents = key.contents(harmonized.table)
    row_keys = _row_keys(harmonized, contents)
    patients = pc.list_element(row_keys, 0) if harmonized.patients is None else harmonized.patients
    offsets = np.concatenate([[0], np.cumsum(row_keys.value_lengths().to_numpy())])
    encounters = pa.ListArray.from_arrays(
        offsets.astype(np.int32), key.encounters(row_keys.flatten())
    )
    return Records(harmonized.table, key.patients(patients), encounters, contents)


def _row_keys(harmonized: Harmonized, contents: Hashes) -> pa.ListArray:
    if harmonized.records is not None:
        return harmonized.records
    # A row without a key is known by its values, and equal rows by their turn.
    return one_key_each(pa.array(numbered(contents)).cast(pa.string()))
