"""Step 3: check the release, write its report, and enter it in the ledger."""

import logging

from pipeline.errors import WardflowError
from pipeline.release import approval, members, releases, runs
from pipeline.release.durable import write_durably
from pipeline.release.releases import RELEASED, Proposal, Release
from pipeline.release.runs import Run
from pipeline.report.page import write_page
from pipeline.report.release import render_release
from pipeline.report.review import Review
from pipeline.steps.candidate import Candidate, read_candidate
from pipeline.steps.handover import Handover
from pipeline.steps.reporting import rewrite_report
from pipeline.steps.site import Site
from pipeline.steps.step import step

log = logging.getLogger(__name__)


@step
def validate(site: Site, run: Run) -> Run:
    if run.release_id:  # an earlier run's release is still open, or this step is being repeated
        return run
    ledger, handover = site.ledger, Handover(site.home.work(run.id))
    candidate = read_candidate(handover, site.settings.dataset(run.dataset))
    log.info("%s: checking the release", run.dataset)
    review = _review(site, run, candidate)
    failures = [finding for finding in review.findings if finding.blocks]

    # Under one lock, so that of two datasets proposed at once the second sees the first.
    with ledger.locked("propose"), ledger.transaction():
        proposal = _proposal(site, run, candidate, review, blocked=bool(failures))
        if run.options.dry_run:
            report = site.home.report_file(dry_run_id(run))
            write_page(render_release(proposal, review, [], dry_run=True), report)
        else:
            release = _enter(site, proposal, review, candidate, handover)
            run = runs.update(ledger, run, release_id=release.id)
            rewrite_report(site, release)
            report = site.home.report_file(release.id)
    if failures:
        failed = " ".join(f"{finding.description}: {finding.observed}" for finding in failures[:3])
        raise WardflowError(
            f"{run.dataset} is blocked, and nothing was loaded. {failed} See {report}"
        )
    if run.options.dry_run:
        message = f"{candidate.released.num_rows:,} rows would be released."
        return runs.update(ledger, run, outcome="dry run", message=message)
    return run


def dry_run_id(run: Run) -> str:
    return f"r{run.id}-dry-run"


def _review(site: Site, run: Run, candidate: Candidate) -> Review:
    assert run.tally
    previous = releases.latest(site.ledger, run.dataset, *RELEASED)
    findings = [*run.findings, *candidate.check()]
    # A table that fails its checks may not be fit to chart or learn from.
    is_sound = not any(finding.blocks and finding.stage != "privacy" for finding in findings)
    return Review(
        site=site.settings.site,
        has_patient_keys=candidate.plan.has_patient_keys,
        tally=run.tally,
        findings=findings,
        figures=candidate.protection.figures,
        utility=candidate.utility() if is_sound else {"skipped": "The release failed its checks."},
        distributions=candidate.distributions() if is_sound else [],
        previous_id=previous.id if previous else None,
        previous=previous.manifest if previous else None,
        previous_tally=runs.get(site.ledger, previous.run_id).tally if previous else None,
    )


def _proposal(
    site: Site, run: Run, candidate: Candidate, review: Review, blocked: bool
) -> Proposal:
    assert run.policy_digest and run.mapping_digest
    plan, manifest = candidate.plan, candidate.manifest(run.as_of)
    shared = approval.shared_patients(
        site.ledger, run.dataset, candidate.exposed[0].patients, plan.replaces_earlier
    )
    holds = approval.holds(site.ledger, run, manifest.synthetic, shared)
    holds += [
        finding.observed
        if finding.stage == "source"
        else f"{finding.description}: {finding.observed}"
        for finding in review.findings
        if not finding.passed and not finding.blocks
    ]
    return Proposal(
        id=dry_run_id(run) if run.options.dry_run else releases.new_id(run.id),
        dataset=run.dataset,
        run_id=run.id,
        night=run.night,
        state="blocked" if blocked else "waiting",
        policy_digest=run.policy_digest,
        mapping_digest=run.mapping_digest,
        replaces_earlier=plan.replaces_earlier,
        has_record_keys=plan.has_record_keys,
        table_rows=plan.table_rows,
        holds=list(dict.fromkeys(holds)),
        shared_patients=shared,
        manifest=manifest,
        yardsticks=candidate.protection.yardsticks,
    )


def _enter(
    site: Site, proposal: Proposal, review: Review, candidate: Candidate, handover: Handover
) -> Release:
    release = releases.propose(site.ledger, proposal, review)
    if release.state == "blocked":
        return release
    members.add(site.ledger, release, *candidate.exposed)
    write_durably(site.home.release_file(release.id), candidate.content)
    if release.manifest.synthetic:
        write_durably(site.home.generator_file(release.id), handover.generator_file.read_bytes())
    if release.holds:
        return release
    return releases.move(site.ledger, release, "approved", comment="Every check passed.")
