"""Holds tonight's source against the ledger: what is new, what changed, and what must be undone."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.postgres.database import Database
from pipeline.release import identity, members, releases, withdrawal
from pipeline.release.hashes import Mask, distinct, is_in, positions
from pipeline.release.identity import Standing
from pipeline.release.members import Members
from pipeline.release.records import Identities, Records
from pipeline.release.releases import PROPOSED, RELEASED, Release


@dataclass(frozen=True)
class Reconciled:
    """The masks run over tonight's records, and at most one of them holds for a record."""

    erased: Mask
    opted_out: Mask
    released: Mask
    corrected: int
    deleted: int
    still_out: int  # released records that are in the warehouse
    groups_withdrawn: int
    erased_after_training: bool

    @property
    def eligible(self) -> Mask:
        return ~(self.erased | self.opted_out)

    @property
    def unreleased(self) -> Mask:
        return self.eligible & ~self.released


def reconcile(
    ledger: Database,
    dataset: str,
    records: Records,
    source: Identities,
    policy_digest: str,
    mapping_digest: str,
) -> Reconciled:
    """Also records merges, withdraws groups that no longer hold, and voids a stale proposal."""
    known = releases.find(ledger, dataset, *PROPOSED, *RELEASED)
    out = [release for release in known if release.state in RELEASED]
    before = members.read(ledger, known)
    standing = identity.follow(ledger, dataset, before, source)
    now = replace(before, patients=standing.member_patients)
    moved = before.patients != now.patients
    if moved.any():
        members.reassign(ledger, known, now.encounters[moved], now.patients[moved])

    for release in known:
        if release.state in PROPOSED:
            own = now.of([release])
            changed = (release.policy_digest, release.mapping_digest) != (
                policy_digest,
                mapping_digest,
            )
            if reason := _why_void(now.where(own), moved[own], standing, changed):
                releases.move(ledger, release, "void", comment=reason)

    live = withdrawal.still_out(ledger, now, known)
    groups_withdrawn = _withdraw_broken_groups(
        ledger, now.where(live), moved[live], standing, known
    )

    was_released = now.of(out)
    in_ledger = positions(records.all_encounters, now.encounters[was_released])
    released = records.rows_with(in_ledger >= 0)
    # Without keys nothing tells an old record from a new one, so the first release is the only one.
    if now.of([r for r in out if not r.has_record_keys and r.state != "replaced"]).any():
        released[:] = True
    erased = is_in(records.patients, standing.erased)
    opted_out = is_in(records.patients, standing.opted_out) & ~erased

    unchanged = np.zeros(len(now), bool)
    matched = np.flatnonzero(was_released)[in_ledger[in_ledger >= 0]]
    unchanged[matched] = (
        now.contents[matched] == records.contents[records.row_of_encounter[in_ledger >= 0]]
    )
    keyed = live & now.is_first & now.of([release for release in out if release.has_record_keys])
    # Under another mapping every value may differ, which says nothing about the source.
    comparable = now.of([release for release in out if release.mapping_digest == mapping_digest])
    trained_on = now.of([r for r in out if r.manifest.synthetic and r.state == "loaded"])
    return Reconciled(
        erased=erased,
        opted_out=opted_out,
        released=released & ~erased & ~opted_out,
        corrected=int((keyed & comparable & standing.member_exists & ~unchanged).sum()),
        deleted=int((keyed & ~standing.member_exists).sum()),
        still_out=int(keyed.sum()),
        groups_withdrawn=groups_withdrawn,
        erased_after_training=bool(is_in(now.patients[trained_on], standing.erased).any()),
    )


def _why_void(own: Members, moved: Mask, standing: Standing, settings_changed: bool) -> str | None:
    if settings_changed:
        return "The policy or the mapping changed."
    if is_in(own.patients, standing.erased).any():
        return "A patient in it was erased."
    if is_in(own.patients, standing.opted_out).any():
        return "A patient in it opted out."
    if moved.any() or is_in(own.patients, standing.newly_merged).any():
        return "A patient in it was merged with another."
    return None


def _withdraw_broken_groups(
    ledger: Database, live: Members, moved: Mask, standing: Standing, known: list[Release]
) -> int:
    keys = live.group_keys
    erased = withdrawal.groups_of(live, standing.erased)
    withdrawal.withdraw_groups(ledger, erased, known, "merged with an erased patient")
    recount = is_in(keys, distinct(keys[moved])) & ~is_in(keys, erased)
    too_small = withdrawal.groups_below_k(live.where(recount), known)
    withdrawal.withdraw_groups(ledger, too_small, known, "fewer than k patients after a merge")
    return len(erased) + len(too_small)
