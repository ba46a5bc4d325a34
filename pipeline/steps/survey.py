"""Counts where tonight's records stand, and checks them against earlier nights."""

from datetime import timedelta

import numpy as np

from pipeline.errors import WardflowError
from pipeline.release import identity, pool, releases, runs
from pipeline.release.hashes import distinct, is_in
from pipeline.release.reconcile import Reconciled
from pipeline.release.releases import OPEN
from pipeline.release.runs import Run, Tally
from pipeline.steps.site import Site
from pipeline.steps.snapshot import Snapshot
from pipeline.validate import source
from pipeline.validate.drift import MEMORY_DAYS, check_drift
from pipeline.validate.finding import Finding


def survey(site: Site, run: Run, snapshot: Snapshot, reconciled: Reconciled, is_first: bool) -> Run:
    """An error in the source ends the run here, before tonight can become a baseline."""
    ledger, dataset = site.ledger, site.settings.dataset(run.dataset)
    identities = snapshot.identities
    tally = Tally(
        harmonization=snapshot.counts.model_dump(),
        source_rows=max(len(identities.encounters), len(snapshot.records)),
        final=len(snapshot.records),
        erased=int(reconciled.erased.sum()),
        opted_out=int(reconciled.opted_out.sum()),
        released_before=int(reconciled.released.sum()),
        unreleased=int(reconciled.unreleased.sum()),
        opt_outs=len(identities.opted_out) + len(identities.listed),
        corrected=reconciled.corrected,
        deleted=reconciled.deleted,
        groups_withdrawn=reconciled.groups_withdrawn,
    )
    findings = _check_source(site, run, snapshot, reconciled, tally)
    if errors := [finding.observed for finding in findings if finding.blocks]:
        runs.update(ledger, run, findings=findings)
        raise WardflowError(f"{run.dataset} is blocked. {' '.join(errors)}")

    with ledger.transaction():
        if not is_first and not dataset.is_synthetic:
            findings += _follow_arrivals(site, run, snapshot, reconciled, tally)
        return runs.update(
            ledger,
            run,
            as_of=snapshot.as_of,
            policy_digest=snapshot.policy_digest,
            mapping_digest=snapshot.mapping.digest,
            tally=tally,
            findings=findings,
        )


def _check_source(
    site: Site, run: Run, snapshot: Snapshot, reconciled: Reconciled, tally: Tally
) -> list[Finding]:
    findings = []
    if snapshot.latest_event:
        findings.append(source.check_silence(snapshot.latest_event, run.night))
    previous = runs.baseline(site.ledger, run.dataset)
    findings += _check_opt_outs(snapshot, tally, previous)
    if run.options.rebuild:
        findings.append(source.check_barred_are_known(_barred_strangers(site, snapshot)))
    pending = releases.latest(site.ledger, run.dataset, *OPEN)
    is_rebuilding = run.options.rebuild or (pending and pending.replaces_earlier)
    if previous and previous.tally and not is_rebuilding:
        if previous.mapping_digest == snapshot.mapping.digest:
            findings.append(source.check_size(tally.source_rows, previous.tally.source_rows))
        if reconciled.traceable:
            findings.append(
                source.check_keys(
                    reconciled.traceable, tally.deleted, previous.tally.deleted, tally.unreleased
                )
            )
    return findings


def _check_opt_outs(snapshot: Snapshot, tally: Tally, previous: Run | None) -> list[Finding]:
    findings = []
    if before := previous and previous.tally and previous.tally.opt_outs:
        findings.append(source.check_opt_outs_remain(tally.opt_outs, before))
    identities = snapshot.identities
    if len(identities.listed):
        keys = (identities.owners, identities.merged_away, snapshot.records.patients)
        matches = any(is_in(known, identities.listed).any() for known in keys)
        findings.append(source.check_opt_outs_match(len(identities.listed), matches))
    return findings


def _barred_strangers(site: Site, snapshot: Snapshot) -> int:
    """Erased and listed keys that lead to no patient of the source."""
    barred = np.concatenate([identity.erased_patients(site.ledger), snapshot.identities.listed])
    present = np.concatenate([snapshot.identities.owners, snapshot.records.patients])
    return int((~is_in(distinct(barred), identity.with_aliases(site.ledger, present))).sum())


def _follow_arrivals(
    site: Site, run: Run, snapshot: Snapshot, reconciled: Reconciled, tally: Tally
) -> list[Finding]:
    """Also completes the tally."""
    days, tally.arrivals = pool.track_arrivals(
        site.ledger, run.dataset, snapshot.records, reconciled.unreleased, run.night
    )
    tally.longest_wait = int(days[reconciled.unreleased].max(initial=0))
    since = run.night - timedelta(MEMORY_DAYS)
    nights = runs.arrivals_by_night(site.ledger, run.dataset, since, run.night)
    nights[run.night] = nights.get(run.night, 0) + tally.arrivals
    released_columns = snapshot.records.table.select(
        site.settings.dataset(run.dataset).policy.columns
    )
    return [
        source.check_volume(nights, run.night),
        *check_drift(released_columns.filter(reconciled.eligible), days[reconciled.eligible]),
    ]
