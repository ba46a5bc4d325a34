"""Step 4: load an approved release. It trusts the ledger alone, whatever the orchestrator says."""

import hashlib
import logging
import shutil
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from pipeline.errors import WardflowError
from pipeline.release import approval, audit, identity, members, releases, runs
from pipeline.release.patient_list import words_of
from pipeline.release.releases import Release
from pipeline.release.runs import Run
from pipeline.steps.reporting import rewrite_report
from pipeline.steps.site import Site
from pipeline.steps.snapshot import read_opt_outs, settle_again
from pipeline.steps.step import step
from pipeline.steps.synchronize import enter_warehouse, synchronize
from pipeline.warehouse.load import require_room

log = logging.getLogger(__name__)
_SNAPSHOT_LIFE = timedelta(minutes=30)


@step
def load(site: Site, run: Run) -> Run:
    if run.release_id is None:
        raise WardflowError(f"Run {run.id} has no validated release to load. Start a new run.")
    release = load_release(site, releases.get(site.ledger, run.release_id), run)
    if release.state == "loaded":
        return runs.update(site.ledger, run, outcome="released", message="")
    if release.state == "blocked":  # the step that blocked it was killed before it could say so
        report = site.home.report_file(release.id)
        raise WardflowError(f"{run.dataset} is blocked, and nothing was loaded. See {report}")
    if release.state == "waiting":
        return runs.update(site.ledger, run, outcome="waiting", message=" ".join(release.holds))
    message = f"Release {release.id} is {release.state}."
    return runs.update(site.ledger, run, outcome="nothing", message=message)


def load_release(site: Site, release: Release, run: Run) -> Release:
    """Load it if it may be loaded. `run` is the one that last read the source."""
    ledger = site.ledger
    if release.state == "approved" and not _snapshot_still_holds(site, release, run):
        _check_source_again(site, release, run)
        release = releases.get(ledger, release.id)
    if release.state in ("approved", "loading"):
        approval.require_approval(ledger, release)
        rows = pq.ParquetFile(pa.BufferReader(approved_bytes(site, release))).read()
        enter_warehouse(site)
        if release.state == "approved":
            synchronize(site)  # a ledger that is behind must be caught before this becomes final
            require_room(site.warehouse, release.dataset, release.manifest)
            releases.move(ledger, release, "loading")
        log.info("%s: loading %s rows", release.dataset, f"{rows.num_rows:,}")
        synchronize(site, (release, rows))
        release = releases.get(ledger, release.id)
    rewrite_report(site, release)
    return release


def approved_bytes(site: Site, release: Release) -> bytes:
    """The release's file, read once, so that what is hashed is what is loaded."""
    path = site.home.release_file(release.id)
    content = path.read_bytes() if path.exists() else b""
    if hashlib.sha256(content).hexdigest() != release.content_hash:
        raise WardflowError(
            f"{path} {'has been altered' if content else 'is missing'}, so release {release.id} "
            f"no longer has the content hash that was checked. Restore the file, or run "
            f"{approval.way_out(release)}."
        )
    return content


def _snapshot_still_holds(site: Site, release: Release, run: Run) -> bool:
    """Whether the run saw every opt-out and merge that could void the release."""
    if run.outcome != "running" or datetime.now(UTC) - run.started_at > _SNAPSHOT_LIFE:
        return False
    dataset, ledger = site.settings.dataset(run.dataset), site.ledger
    settings = dataset.policy_digest(), site.mapping_of(dataset).digest
    if settings != (release.policy_digest, release.mapping_digest):
        return False
    opt_outs = read_opt_outs(site)
    named = site.key.patients(pa.concat_arrays([opt_outs, words_of(opt_outs).flatten()]))
    listed = identity.with_aliases(ledger, named)
    if len(listed) and members.count_shared_patients(ledger, listed, [release]):
        return False
    decision = approval.last_decision(ledger, release)
    return not decision or decision.actor == audit.SYSTEM or decision.at < run.started_at


def _check_source_again(site: Site, release: Release, run: Run) -> None:
    work = site.home.work(f"{release.id}-recheck")
    try:
        settled = settle_again(site, run, work)
    finally:
        shutil.rmtree(work, ignore_errors=True)
    if settled.groups_withdrawn:
        synchronize(site)
