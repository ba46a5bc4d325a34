"""Which encounters and patients are in which group of which release."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.postgres.database import Database
from pipeline.release.hashes import Hashes, Mask, column, distinct, is_in
from pipeline.release.records import Records
from pipeline.release.releases import Release

_CHANGES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Members:
    """Each array has one entry per encounter."""

    releases: NDArray[np.int64]
    groups: NDArray[np.int64]
    encounters: Hashes
    patients: Hashes
    contents: Hashes  # as released
    latest_contents: Hashes
    is_first: Mask  # of its record's encounters

    def __len__(self) -> int:
        return len(self.encounters)

    @property
    def group_keys(self) -> NDArray[np.int64]:
        """Tells groups apart across releases."""
        return group_keys(self.releases, self.groups)

    def of(self, releases: list[Release]) -> Mask:
        return np.isin(self.releases, [release.number for release in releases])

    def where(self, chosen: Mask | NDArray[np.int64]) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))


def group_keys(releases: NDArray[np.int64], groups: NDArray[np.int64]) -> NDArray[np.int64]:
    return releases << 32 | groups


def split_group_keys(keys: NDArray[np.int64]) -> pa.Table:
    return pa.table({"release": keys >> 32, "group_id": keys & 0xFFFFFFFF})


def read(ledger: Database, releases: list[Release]) -> Members:
    found = ledger.table(f"select * from ledger.members where {_among(releases)}")
    return Members(
        releases=column(found, "release"),
        groups=column(found, "group_id"),
        encounters=column(found, "encounter"),
        patients=column(found, "patient"),
        contents=found["content"].fill_null(0).to_numpy(),
        latest_contents=pc.coalesce(found["revised"], found["content"], 0).to_numpy(),
        is_first=found["content"].is_valid().to_numpy(),
    )


def any_in(ledger: Database, releases: list[Release]) -> bool:
    return ledger.value(f"select exists (select from ledger.members where {_among(releases)})")


def add(ledger: Database, release: Release, records: Records, groups: NDArray[np.int64]) -> None:
    _add(ledger, np.full(len(records), release.number), records, groups)


def rekey(ledger: Database, old: Members, records: Records) -> None:
    """Each record takes the place of one member, whose encounter still counts as released."""
    ledger.execute(
        "update ledger.members set content = null "
        "where (release, encounter) in (select * from unnest($1::bigint[], $2::bigint[]))",
        old.releases.tolist(),
        old.encounters.tolist(),
    )
    _add(ledger, old.releases, records, old.groups)


def _add(
    ledger: Database, releases: NDArray[np.int64], records: Records, groups: NDArray[np.int64]
) -> None:
    rows = records.row_of_encounter
    is_later = np.diff(rows, prepend=-1) == 0
    added = {
        "release": releases[rows],
        "group_id": groups[rows],
        "encounter": records.all_encounters,
        "patient": records.patients[rows],
        "content": pa.array(records.contents[rows], mask=is_later),
    }
    ledger.append("ledger", "members", pa.table(added))


def change(
    ledger: Database,
    releases: list[Release],
    encounters: Hashes,
    field: Literal["patient", "revised"],
    to: Hashes,
) -> None:
    for start in range(0, len(encounters), _CHANGES_AT_ONCE):
        part = slice(start, start + _CHANGES_AT_ONCE)
        ledger.execute(
            f"""
            update ledger.members set {field} = changed.value
            from unnest($1::bigint[], $2::bigint[]) as changed (encounter, value)
            where members.encounter = changed.encounter and {_among(releases)}
            """,
            encounters[part].tolist(),
            to[part].tolist(),
        )


def drop_rereleased(ledger: Database, earlier: list[Release], replacement: Release) -> None:
    """The replacement now answers for these encounters. Others stay, never to be released again."""
    ledger.execute(
        f"""
        delete from ledger.members where {_among(earlier)}
        and encounter in (select encounter from ledger.members where release = $1)
        """,
        replacement.number,
    )


def count_shared_patients(ledger: Database, patients: Hashes, releases: list[Release]) -> int:
    theirs = ledger.table(f"select patient from ledger.members where {_among(releases)}")
    return int(is_in(distinct(patients), column(theirs, "patient")).sum())


def _among(releases: list[Release]) -> str:
    return f"release = any('{{{','.join(str(release.number) for release in releases)}}}')"
