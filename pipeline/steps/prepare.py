"""Step 1: extract, harmonize, reconcile with the ledger, and choose what to release."""

from datetime import date, timedelta

import numpy as np

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.errors import WardflowError
from pipeline.release import members, pool, refit, releases, runs, watched
from pipeline.release.reconcile import Reconciled
from pipeline.release.records import Records
from pipeline.release.releases import OPEN, PROPOSED, RELEASED, Release
from pipeline.release.runs import Run, RunOptions
from pipeline.steps.handover import Handover, Plan
from pipeline.steps.housekeeping import expire_work, tidy
from pipeline.steps.site import Site
from pipeline.steps.snapshot import Snapshot, hold_against_ledger, take_snapshot
from pipeline.steps.step import finishing, recording_failure
from pipeline.steps.survey import survey
from pipeline.steps.synchronize import synchronize
from pipeline.validate.rules import rules_of


def prepare(site: Site, dataset: str, options: RunOptions) -> Run:
    site.settings.dataset(dataset)
    with site.working_on(dataset):
        _ = site.key  # a changed key stops the run before anything is recorded
        _refuse_going_back(site, dataset, options)
        _refuse_the_future(site, dataset, options)
        run = runs.start(site.ledger, dataset, options)
        with recording_failure(site, run):
            if options.dry_run:
                with site.ledger.transaction(commit=False):
                    run = _prepare(site, run)
                return runs.update(site.ledger, run, **run.model_dump(exclude={"id"}))
            expire_work(site)
            synchronize(site)  # withdrawals go through even if the source is down
            tidy(site)  # only now, as a ledger that is behind would not know what is needed
            watched.reclaim_space(site.ledger)
            return finishing(site, _prepare(site, run))


def _prepare(site: Site, run: Run) -> Run:
    ledger, work = site.ledger, site.home.work(run.id)
    snapshot = take_snapshot(site, run, work)
    reconciled = hold_against_ledger(site, snapshot)
    if reconciled.groups_withdrawn and not run.options.dry_run:
        synchronize(site)
    _make_way(site, run)
    history = releases.find(ledger, run.dataset)
    _refuse_changed_method(site, run, history)
    is_first = not members.any_in(ledger, [r for r in history if r.state in RELEASED])
    run = survey(site, run, snapshot, reconciled, is_first)

    pending = next((release for release in history if release.state in OPEN), None)
    if pending and not run.options.dry_run:
        return runs.update(ledger, run, release_id=pending.id)
    if reason := _reason_to_wait(site, run, reconciled, history, is_first):
        return runs.update(ledger, run, outcome="nothing", message=reason)
    Handover(work).write_batch(*_choose(site, run, snapshot, reconciled, history, is_first))
    return run


def _refuse_going_back(site: Site, dataset: str, options: RunOptions) -> None:
    latest = runs.latest_as_of(site.ledger, dataset)
    if options.as_of and latest and options.as_of < latest and not options.dry_run:
        raise WardflowError(
            f"An earlier run of {dataset} saw the source as of {latest}, and a run cannot go back "
            "in time. Give that date or a later one."
        )


def _refuse_the_future(site: Site, dataset: str, options: RunOptions) -> None:
    """One booked admission near that date would make every stay final, and freeze its label."""
    tomorrow = date.today() + timedelta(1)  # the hospital's zone may be ahead of this machine's
    if not options.as_of or options.as_of <= tomorrow or site.home.simulated_marker.exists():
        return
    if not site.mapping_of(site.settings.dataset(dataset)).closed:
        raise WardflowError(
            f"The as-of date {options.as_of} is in the future. Give today or an earlier day. If "
            "the source is an extract with shifted dates, set `closed: true` in its mapping."
        )


def _make_way(site: Site, run: Run) -> None:
    """A steward who asks for a rebuild or a refit no longer wants what was waiting."""
    is_refit = run.options.refit and site.settings.dataset(run.dataset).is_synthetic
    if not (run.options.rebuild or is_refit):
        return
    for release in releases.find(site.ledger, run.dataset, *OPEN):
        if release.state not in PROPOSED:
            raise WardflowError(
                f"Release {release.id} is half loaded. Finish it with `wardflow run`."
            )
        releases.move(site.ledger, release, "void", comment="A new release was asked for.")


def _refuse_changed_method(site: Site, run: Run, history: list[Release]) -> None:
    standing = [release for release in history if release.state in (*OPEN, *RELEASED)]
    method = site.settings.dataset(run.dataset).policy.method
    if standing and standing[-1].manifest.method != method and not run.options.rebuild:
        raise WardflowError(
            f"{run.dataset} was released with {standing[-1].manifest.method}, and its policy now "
            f"says {method}. Add a second dataset, or run `wardflow rebuild {run.dataset}`."
        )


def _reason_to_wait(
    site: Site, run: Run, reconciled: Reconciled, history: list[Release], is_first: bool
) -> str | None:
    dataset, tally = site.settings.dataset(run.dataset), run.tally
    assert tally
    if run.options.rebuild:
        return None
    if dataset.is_synthetic:
        rows = int(reconciled.eligible.sum())
        if refit.is_due(history, run, dataset.refit, rows, reconciled.erased_after_training):
            return None
        return "No new generator is due."
    if is_first:
        return None
    if not tally.unreleased:
        if any(not release.has_record_keys and release.state == "loaded" for release in history):
            return "A source without a record key is released once; `wardflow rebuild` replaces it."
        return "There are no new records."
    if run.options.flush or pool.is_due(tally.unreleased, tally.longest_wait, dataset.pool):
        return None
    days = f"{tally.longest_wait} day{'' if tally.longest_wait == 1 else 's'}"
    return f"{tally.unreleased:,} records wait in the pool, the oldest for {days}."


def _choose(
    site: Site,
    run: Run,
    snapshot: Snapshot,
    reconciled: Reconciled,
    history: list[Release],
    is_first: bool,
) -> tuple[Records, Plan]:
    dataset, tally, mapping = site.settings.dataset(run.dataset), run.tally, snapshot.mapping
    assert tally
    whole = dataset.is_synthetic or run.options.rebuild
    left_out = tally.erased + tally.opted_out + (0 if whole else tally.released_before)
    plan = Plan(
        replaces_earlier=whole,
        has_record_keys=mapping.has_record_key,
        has_patient_keys=mapping.has_patient_key,
        is_first=is_first,
        table_rows=int(reconciled.eligible.sum()),
        expected_rows=snapshot.counts.rows_out - left_out,
        rules=rules_of(mapping, dataset.table),
        yardsticks=_yardsticks(dataset.policy, run, snapshot.records, reconciled, history)
        if isinstance(dataset.policy, MondrianPolicy)
        else None,
    )
    chosen = reconciled.eligible if whole else reconciled.unreleased
    return snapshot.records.take(np.flatnonzero(chosen)), plan


def _yardsticks(
    policy: MondrianPolicy,
    run: Run,
    records: Records,
    reconciled: Reconciled,
    history: list[Release],
) -> str:
    """Fixed by the first release under this policy and mapping, and measured on the whole table."""
    last = next((release for release in reversed(history) if release.state in RELEASED), None)
    settings = (run.policy_digest, run.mapping_digest)
    if last and (last.policy_digest, last.mapping_digest) == settings and not run.options.rebuild:
        assert last.yardsticks
        return last.yardsticks

    from pipeline.anonymize import measure_yardsticks

    eligible = records.take(np.flatnonzero(reconciled.eligible))
    return measure_yardsticks(eligible.table, policy, eligible.patients).model_dump_json()
