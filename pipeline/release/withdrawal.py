"""Decides which groups leave the warehouse. A group always leaves whole."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipeline.postgres.database import Database
from pipeline.release import audit, releases
from pipeline.release.hashes import Hashes, Mask, column, distinct, is_in
from pipeline.release.members import Members, group_keys, split_group_keys
from pipeline.release.releases import LIVE, Release

GroupKeys = NDArray[np.int64]


def still_out(ledger: Database, members: Members, known: list[Release]) -> Mask:
    """The members whose rows are in the warehouse or on the way. Synthetic rows are no one's."""
    live = [
        release for release in known if release.state in LIVE and not release.manifest.synthetic
    ]
    gone = ledger.table("select * from ledger.withdrawn_groups")
    gone_keys = group_keys(column(gone, "release"), column(gone, "group_id"))
    return members.of(live) & ~is_in(members.group_keys, gone_keys)


def groups_of(members: Members, patients: Hashes) -> GroupKeys:
    return distinct(members.group_keys[is_in(members.patients, patients)])


def groups_below_k(members: Members, known: list[Release]) -> GroupKeys:
    """Each group is held to the k of its own release."""
    counted = (
        pa.table({"group": members.group_keys, "patient": members.patients})
        .group_by("group")
        .aggregate([("patient", "count_distinct")])
    )
    keys = column(counted, "group")
    k_of = {release.number: release.manifest.k for release in known}
    k = [k_of[number] for number in split_group_keys(keys)["release"].to_pylist()]
    return keys[column(counted, "patient_count_distinct") < np.array(k, np.int64)]


def withdraw_groups(
    ledger: Database, keys: GroupKeys, known: list[Release], reason: str, actor: str = audit.SYSTEM
) -> None:
    groups = split_group_keys(keys)
    ledger.append("ledger", "withdrawn_groups", groups)
    by_number = {release.number: release for release in known}
    for entry in pc.value_counts(groups["release"]).to_pylist():
        comment = f"{entry['counts']:,} withdrawn: {reason}"
        releases.note(ledger, by_number[entry["values"]], "groups withdrawn", actor, comment)


def withdrawn_groups(ledger: Database) -> dict[int, set[int]]:
    """By release number."""
    found = ledger.table(
        "select release, array_agg(group_id) from ledger.withdrawn_groups group by release"
    )
    return {number: set(ids) for number, ids in zip(*found.to_pydict().values(), strict=True)}


def withdrawn_counts(ledger: Database) -> dict[int, int]:
    return {number: len(groups) for number, groups in withdrawn_groups(ledger).items()}
