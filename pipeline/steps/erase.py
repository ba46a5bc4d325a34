"""Erasure: withdraw patients' groups whole, and bar the patients for good."""

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from pipeline.postgres.database import Database
from pipeline.release import audit, identity, members, releases, runs, watched, withdrawal
from pipeline.release.hashes import Hashes, column, distinct, is_in
from pipeline.release.patient_list import refuse_annotated
from pipeline.release.releases import LIVE, PROPOSED, RELEASED, Release
from pipeline.steps.housekeeping import tidy
from pipeline.steps.reporting import rewrite_report
from pipeline.steps.site import Site
from pipeline.steps.steward import apply_withdrawals, require_steward


class DatasetCost(BaseModel):
    dataset: str
    rows: int  # in the warehouse before the erasure
    own_rows: int
    rows_withdrawn: int  # their own, and those of the others in their groups
    groups_withdrawn: int
    voids: list[str]
    trained_on_them: bool
    is_keyless: bool  # then nobody can be found in it


class ErasureCost(BaseModel):
    listed: int
    in_no_release: int
    datasets: list[DatasetCost]


def cost_of_erasing(site: Site, keys: pa.Array) -> ErasureCost:
    patients = _patients(site, keys)  # a new key's fingerprint must outlive the rollback
    with site.working_alone(), site.ledger.transaction(commit=False):
        return _erase_in_ledger(site, patients, audit.SYSTEM)


def erase(site: Site, keys: pa.Array, steward: str, comment: str = "") -> ErasureCost:
    require_steward(site, steward)
    ledger = site.ledger
    with site.working_alone():
        patients = _patients(site, keys)
        # First, so that no crash can leave their rows in the files of a run that goes on.
        runs.supersede(ledger, "An erasure removed its work files.")
        site.home.purge_work()
        with ledger.transaction():
            cost = _erase_in_ledger(site, patients, steward)
            audit.record(ledger, "erased", steward, f"{len(keys):,} listed. {comment}".strip())
        for dataset in cost.datasets:
            for release_id in dataset.voids:
                rewrite_report(site, releases.get(ledger, release_id))
        tidy(site, spare_unknown=False)
        apply_withdrawals(site)
    return cost


def _patients(site: Site, keys: pa.Array) -> Hashes:
    refuse_annotated(keys, site.key, lambda: _everyone(site), "The list")
    return site.key.patients(keys)


def _everyone(site: Site) -> Hashes:
    released = column(site.ledger.table("select patient from ledger.members"), "patient")
    unreleased = (watched.read(site.ledger, dataset)[1] for dataset in site.settings.datasets)
    return np.concatenate([released, *unreleased])


def _is_keyless(ledger: Database, release: Release) -> bool:
    return not (release.has_record_keys or releases.review_of(ledger, release)["has_patient_keys"])


def _erase_in_ledger(site: Site, listed: Hashes, steward: str) -> ErasureCost:
    """Covers every dataset in the ledger, those since dropped from the settings too."""
    ledger = site.ledger
    patients = identity.bar(ledger, listed)
    costs, found = [], [np.empty(0, np.int64)]
    for dataset in ledger.values("select distinct dataset from ledger.releases order by 1"):
        known = releases.find(ledger, dataset, *PROPOSED, *RELEASED)
        everyone = members.read(ledger, known)
        theirs = is_in(everyone.patients, patients)
        found.append(everyone.patients[theirs])
        touched = [release for release in known if (everyone.of([release]) & theirs).any()]
        voided = [release for release in touched if release.state in PROPOSED]
        for release in voided:
            releases.move(ledger, release, "void", steward, "A patient in it was erased.")
        live = everyone.where(withdrawal.still_out(ledger, everyone, known))
        groups, out = withdrawal.groups_of(live, patients), live.where(live.is_first)
        withdrawal.withdraw_groups(ledger, groups, known, "erasure", steward)
        costs.append(
            DatasetCost(
                dataset=dataset,
                rows=len(out),
                own_rows=int(is_in(out.patients, patients).sum()),
                rows_withdrawn=int(is_in(out.group_keys, groups).sum()),
                groups_withdrawn=len(groups),
                voids=[release.id for release in voided],
                is_keyless=any(_is_keyless(ledger, r) for r in known if r.state in LIVE),
                trained_on_them=any(r.manifest.synthetic and r.state == "loaded" for r in touched),
            )
        )
    known_keys = identity.with_aliases(ledger, distinct(np.concatenate(found)))
    return ErasureCost(
        listed=len(listed), in_no_release=int((~is_in(listed, known_keys)).sum()), datasets=costs
    )
