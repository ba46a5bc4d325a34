"""Holds tonight's source against the ledger: what is new, what changed, and what must be undone."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.postgres.database import Database
from pipeline.release import identity, members, releases, withdrawal
from pipeline.release.hashes import Mask, distinct, is_in, numbered, positions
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
    traceable: int  # released records that should still be found by their keys
    groups_withdrawn: int
    erased_after_training: bool

    @property
    def eligible(self) -> Mask:
        return ~(self.erased | self.opted_out)

    @property
    def unreleased(self) -> Mask:
        return self.eligible & ~self.released


@dataclass(frozen=True)
class Settled:
    """The ledger, once it agrees with the source on who is who."""

    out: list[Release]
    members: Members
    standing: Standing
    groups_withdrawn: int


def settle(
    ledger: Database, dataset: str, source: Identities, policy_digest: str, mapping_digest: str
) -> Settled:
    """Records merges, withdraws groups that no longer hold, and voids a stale proposal."""
    known = releases.find(ledger, dataset, *PROPOSED, *RELEASED)
    out = [release for release in known if release.state in RELEASED]
    before = members.read(ledger, known)
    standing = identity.follow(ledger, dataset, before, before.of(out), source)
    now = replace(before, patients=standing.member_patients)
    moved = before.patients != now.patients
    members.change(ledger, known, now.encounters[moved], "patient", now.patients[moved])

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
    return Settled(out, now, standing, groups_withdrawn)


def reconcile(
    ledger: Database, records: Records, settled: Settled, mapping_digest: str
) -> Reconciled:
    out, now, standing = settled.out, settled.members, settled.standing
    erased = is_in(records.patients, standing.erased)
    opted_out = is_in(records.patients, standing.opted_out) & ~erased
    released, changes = _match(ledger, records, now, standing, out, mapping_digest)
    trained_on = now.of([r for r in out if r.manifest.synthetic and r.state == "loaded"])
    return Reconciled(
        erased=erased,
        opted_out=opted_out,
        released=released & ~erased & ~opted_out,
        groups_withdrawn=settled.groups_withdrawn,
        erased_after_training=bool(is_in(now.patients[trained_on], standing.erased).any()),
        **changes,
    )


def _match(
    ledger: Database,
    records: Records,
    now: Members,
    standing: Standing,
    out: list[Release],
    mapping_digest: str,
) -> tuple[Mask, dict[str, int]]:
    """Which records were released before, and what has become of the released ones."""
    was_released = np.flatnonzero(now.of(out))
    in_ledger = positions(records.all_encounters, now.encounters[was_released])
    released = records.rows_with(in_ledger >= 0)
    current = [release for release in out if release.state != "replaced"]
    # Without keys nothing tells an old record from a new one, so the first release is the only one.
    if now.of([release for release in current if not release.has_record_keys]).any():
        released[:] = True

    matched = was_released[in_ledger[in_ledger >= 0]]
    traceable = (
        now.of([r for r in current if r.has_record_keys and not r.manifest.synthetic])
        & now.is_first
        & ~is_in(now.patients, standing.erased)
    )
    missing = traceable.copy()
    missing[matched] = False
    tonight = now.latest_contents.copy()
    tonight[matched] = records.contents[records.row_of_encounter[in_ledger >= 0]]
    # Kept current, so that a record is recognized if it is later entered again under a new key.
    revised = traceable & (tonight != now.latest_contents)
    members.change(ledger, current, now.encounters[revised], "revised", tonight[revised])
    changed = missing | traceable & (tonight != now.contents)
    re_entered, rows = _re_entered(now, missing, records, ~released)
    if len(rows):
        members.rekey(ledger, now.where(re_entered), records.take(rows))
        released[rows], changed[re_entered] = True, False
    # Under another mapping every value may differ, which says nothing about the source.
    comparable = now.of([release for release in out if release.mapping_digest == mapping_digest])
    return released, {
        "corrected": int((changed & standing.member_exists & comparable).sum()),
        "deleted": int((changed & ~standing.member_exists).sum()),
        "traceable": int(traceable.sum()),
    }


def _re_entered(
    now: Members, missing: Mask, records: Records, new: Mask
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs members that vanished with new records of the same patient and the same values."""
    vanished = np.flatnonzero(missing)
    rows = np.flatnonzero(new) if len(vanished) else vanished
    found = positions(
        numbered(now.patients[vanished] + now.latest_contents[vanished]),
        numbered(records.patients[rows] + records.contents[rows]),
    )
    return vanished[found >= 0], rows[found[found >= 0]]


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
    too_small = withdrawal.groups_below_k(live.where(recount & live.is_first), known)
    withdrawal.withdraw_groups(ledger, too_small, known, "fewer than k patients after a merge")
    return len(erased) + len(too_small)
