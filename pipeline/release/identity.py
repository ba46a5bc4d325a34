"""Follows patients through merges, so that an erasure or opt-out holds under any of their keys."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from pipeline.postgres.database import Database
from pipeline.release.hashes import Hashes, column, distinct, is_in, positions, translate
from pipeline.release.members import Members
from pipeline.release.records import Identities


@dataclass(frozen=True)
class Standing:
    """What tonight's source means for the people whom the ledger knows."""

    member_patients: Hashes  # each member's patient as of tonight
    member_exists: np.ndarray  # whether the source still has its encounter
    newly_merged: Hashes  # both sides of merges not seen before
    erased: Hashes
    opted_out: Hashes


def follow(ledger: Database, dataset: str, members: Members, source: Identities) -> Standing:
    watched = ledger.table("select * from ledger.watched where dataset = $1", dataset)
    encounters = np.concatenate([members.encounters, column(watched, "encounter")])
    before = np.concatenate([members.patients, column(watched, "patient")])
    found = positions(encounters, source.encounters)
    now = translate(before, source.merged_away, source.merged_into)
    now[found >= 0] = source.owners[found[found >= 0]]

    # Some systems merge by moving every encounter. Moving only some corrects a misfiling.
    moved = np.flatnonzero(before != now)
    merged = moved[~is_in(before[moved], source.owners)]
    newly_merged = _remember_merges(
        ledger,
        dataset,
        np.concatenate([source.merged_away, before[merged]]),
        np.concatenate([source.merged_into, now[merged]]),
        source,
    )
    erased = bar(ledger, erased_patients(ledger))
    opted_out = with_aliases(ledger, source.opted_out)
    _watch(ledger, dataset, source, np.concatenate([erased, opted_out]), watched)
    return Standing(
        now[: len(members)], found[: len(members)] >= 0, newly_merged, erased, opted_out
    )


def erased_patients(ledger: Database) -> Hashes:
    return column(ledger.table("select patient from ledger.erased"), "patient")


def bar(ledger: Database, patients: Hashes) -> Hashes:
    """Keep these patients out of every later release, and return all their keys' hashes."""
    everyone = with_aliases(ledger, patients)
    new = everyone[~is_in(everyone, erased_patients(ledger))]
    if len(new):
        ledger.execute(
            "insert into ledger.erased select unnest($1::bigint[]) on conflict do nothing",
            new.tolist(),
        )
    return everyone


def with_aliases(ledger: Database, patients: Hashes) -> Hashes:
    """These patients under every key that a merge links them to."""
    known = distinct(patients)
    if not len(known):
        return known
    merges = ledger.table("select old, patient from ledger.merges")
    old, new = column(merges, "old"), column(merges, "patient")
    while True:
        linked = is_in(old, known) | is_in(new, known)
        wider = distinct(np.concatenate([known, old[linked], new[linked]]))
        if len(wider) == len(known):
            return known
        known = wider


def _remember_merges(
    ledger: Database, dataset: str, old: Hashes, new: Hashes, source: Identities
) -> Hashes:
    stored = ledger.table("select old, patient from ledger.merges where dataset = $1", dataset)
    undone = column(stored, "old")[is_in(column(stored, "old"), source.owners)]
    if len(undone):
        ledger.execute(
            "delete from ledger.merges where dataset = $1 and old = any($2::bigint[])",
            dataset,
            undone.tolist(),
        )
    fresh = _new_pairs(pa.table({"old": old, "patient": new}), stored)
    _append(ledger, "merges", dataset, fresh)
    return np.concatenate([column(fresh, "old"), column(fresh, "patient")])


def _watch(
    ledger: Database, dataset: str, source: Identities, patients: Hashes, watched: pa.Table
) -> None:
    theirs = is_in(source.owners, patients)
    pairs = pa.table({"encounter": source.encounters[theirs], "patient": source.owners[theirs]})
    _append(ledger, "watched", dataset, _new_pairs(pairs, watched))


def _new_pairs(pairs: pa.Table, stored: pa.Table) -> pa.Table:
    names = pairs.column_names
    if not pairs.num_rows:
        return pairs
    return (
        pairs.group_by(names).aggregate([]).join(stored.select(names), names, join_type="left anti")
    )


def _append(ledger: Database, table: str, dataset: str, rows: pa.Table) -> None:
    ledger.append("ledger", table, rows.append_column("dataset", pa.repeat(dataset, len(rows))))
