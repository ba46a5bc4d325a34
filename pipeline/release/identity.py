"""Follows patients through merges, so that an erasure or opt-out holds under any of their keys."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.harmonize.merges import MAX_KEYS_PER_PATIENT
from pipeline.postgres.database import Database
from pipeline.release import watched
from pipeline.release.hashes import Hashes, Mask, column, distinct, is_in, positions, translate
from pipeline.release.members import Members
from pipeline.release.records import Identities


@dataclass(frozen=True)
class Standing:
    """What tonight's source means for the people whom the ledger knows."""

    member_patients: Hashes  # each member's patient as of tonight
    member_exists: Mask  # whether the source still has its encounter
    newly_merged: Hashes  # both sides of merges not seen before
    erased: Hashes
    opted_out: Hashes


def follow(
    ledger: Database, dataset: str, members: Members, is_released: Mask, source: Identities
) -> Standing:
    """`is_released` tells the members that stay in the ledger from those only proposed."""
    count = len(members)
    watched_encounters, watched_patients = watched.read(ledger, dataset)
    encounters = np.concatenate([members.encounters, watched_encounters])
    before = np.concatenate([members.patients, watched_patients])
    found = positions(encounters, source.encounters)
    exists = found >= 0
    now = translate(before, source.merged_away, source.merged_into)
    now[exists] = source.owners[found[exists]]

    # Some systems merge by moving every encounter. Moving only some corrects a misfiling.
    moved = exists & (before != now)
    moves = _pairs(before[moved], now[moved])
    merges = moves.filter(~is_in(column(moves, "old"), source.owners))
    _refuse_mass_merge(dataset, merges)
    now[~exists] = translate(now[~exists], column(merges, "old"), column(merges, "patient"))
    declared = _pairs(source.merged_away, source.merged_into)
    newly_merged = _remember_merges(ledger, dataset, pa.concat_tables([declared, merges]), moves)

    unreleased = np.ones(len(source.encounters), bool)
    unreleased[found[:count][is_released & exists[:count]]] = False
    absent = count + np.flatnonzero(~exists[count:])  # they may come back under another patient
    watched.write(
        ledger,
        dataset,
        np.concatenate([source.encounters[unreleased], encounters[absent]]),
        np.concatenate([source.owners[unreleased], now[absent]]),
    )
    erased = bar(ledger, erased_patients(ledger))
    opted_out = with_aliases(ledger, np.concatenate([source.opted_out, source.listed]))
    return Standing(now[:count], exists[:count], newly_merged, erased, opted_out)


def erased_patients(ledger: Database) -> Hashes:
    return column(ledger.table("select patient from ledger.erased"), "patient")


def bar(ledger: Database, patients: Hashes) -> Hashes:
    """Keep these patients out of every later release, and return all their keys' hashes."""
    merged_away, merged_into = _known_merges(ledger)
    successors = _reach(patients, merged_away, merged_into)
    new = successors[~is_in(successors, erased_patients(ledger))]
    if len(new):
        ledger.execute(
            "insert into ledger.erased select unnest($1::bigint[]) on conflict do nothing",
            new.tolist(),
        )
    return _reach(successors, merged_into, merged_away)


def with_aliases(ledger: Database, patients: Hashes) -> Hashes:
    """These patients under the keys that they were merged into, and all that were merged in too.

    It does not go forward again from there, as a key for unidentified patients is used many times.
    """
    old, new = _known_merges(ledger)
    return _reach(_reach(patients, old, new), new, old)


def _known_merges(ledger: Database) -> tuple[Hashes, Hashes]:
    merges = ledger.table("select old, patient from ledger.merges")
    return column(merges, "old"), column(merges, "patient")


def _reach(start: Hashes, origins: Hashes, targets: Hashes) -> Hashes:
    reached = distinct(start)
    while True:
        wider = distinct(np.concatenate([reached, targets[is_in(origins, reached)]]))
        if len(wider) == len(reached):
            return reached
        reached = wider


def _refuse_mass_merge(dataset: str, merges: pa.Table) -> None:
    """One faulty night could otherwise withdraw every group, which cannot be undone."""
    _, sizes = np.unique(column(merges, "patient"), return_counts=True)
    if (largest := sizes.max(initial=0)) > MAX_KEYS_PER_PATIENT:
        raise WardflowError(
            f"{dataset} is blocked. The encounters of {largest:,} patients now belong to one "
            "patient key. Repair the source or, if that key stands for an unknown patient, list "
            "it under `missing` in the mapping."
        )


def _remember_merges(ledger: Database, dataset: str, merges: pa.Table, moves: pa.Table) -> Hashes:
    """A merge holds until encounters move back. Returns both sides of those that are new."""
    stored = ledger.table("select old, patient from ledger.merges where dataset = $1", dataset)
    undone = stored.join(moves, ["old", "patient"], ["patient", "old"], join_type="left semi")
    if undone.num_rows:
        ledger.execute(
            "delete from ledger.merges where dataset = $1 "
            "and (old, patient) in (select * from unnest($2::bigint[], $3::bigint[]))",
            dataset,
            *undone.to_pydict().values(),
        )
    unseen = merges.join(stored, ["old", "patient"], join_type="left anti")
    fresh = _pairs(column(unseen, "old"), column(unseen, "patient"))
    ledger.append(
        "ledger", "merges", fresh.append_column("dataset", pa.repeat(dataset, len(fresh)))
    )
    return np.concatenate([column(fresh, "old"), column(fresh, "patient")])


def _pairs(old: Hashes, new: Hashes) -> pa.Table:
    """Each distinct pair once."""
    return pa.table({"old": old, "patient": new}).group_by(["old", "patient"]).aggregate([])
