"""A harmonized table with its source keys replaced by keyed hashes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.harmonize import Harmonized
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


def pseudonymize(
    harmonized: Harmonized, opt_outs: pa.Array, key: Key
) -> tuple[Records, Identities]:
    """`opt_outs` are patient keys from outside the source."""
    contents = key.contents(harmonized.table)
    owners, merges = harmonized.owners, harmonized.merges
    row_keys = _row_keys(harmonized, contents)
    encounters, all_encounters = _hash_together(
        key.encounters, row_keys.flatten(), owners["record"]
    )
    row_patients = (
        pc.list_element(row_keys, 0) if harmonized.patients is None else harmonized.patients
    )
    # Without a patient key each record is its own patient, and lists name it by its record key.
    owner_keys = owners["record" if harmonized.patients is None else "patient"]
    patient_keys = [row_patients, owner_keys, merges["old"], merges["patient"]]
    patients, *identities = _hash_together(
        key.patients, *patient_keys, harmonized.opt_outs, opt_outs
    )
    lengths = row_keys.value_lengths().to_numpy()
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    records = Records(
        harmonized.table, patients, pa.ListArray.from_arrays(offsets, encounters), contents
    )
    return records, Identities(all_encounters, *identities)


def _row_keys(harmonized: Harmonized, contents: Hashes) -> pa.ListArray:
    if harmonized.records is not None:
        return pa.chunked_array([harmonized.records]).combine_chunks()
    # A row without a key is known by its values, and equal rows by their turn.
    keys = pa.array(numbered(contents)).cast(pa.string())
    return pa.ListArray.from_arrays(np.arange(len(keys) + 1, dtype=np.int32), keys)


def _hash_together(hash_keys: Callable[[pa.Array], Hashes], *arrays: pa.Array) -> list[Hashes]:
    """The arrays share most of their keys, and each distinct key is hashed once."""
    ends = np.cumsum([len(array) for array in arrays])
    return np.split(hash_keys(_joined(list(arrays))), ends[:-1])


def _joined(arrays: list[pa.Array]) -> pa.Array:
    text = [array.cast(pa.large_string()) for array in arrays]
    chunks = [chunk for array in text for chunk in getattr(array, "chunks", [array])]
    return pa.chunked_array(chunks, pa.large_string()).combine_chunks()
