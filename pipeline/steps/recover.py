"""Brings a site back into a safe state when its key or a database's latest backup is lost."""

from datetime import date

from pipeline.release import audit, releases, runs
from pipeline.release.key import create_key, load_key
from pipeline.release.releases import LIVE, PROPOSED
from pipeline.steps.housekeeping import tidy
from pipeline.steps.site import Site
from pipeline.steps.steward import require_steward
from pipeline.steps.synchronize import Disagreement, disagreement, leave_marks, synchronize
from pipeline.validate.finding import Finding
from pipeline.warehouse import holdings

_KEY_LOST = (
    "The site's key was lost, so all earlier releases are withdrawn and their records will be "
    "released again. Anyone who kept the earlier rows can intersect them with the new classes, "
    "which may leave fewer than k patients. Repeat every past erasure before approving."
)
_LEDGER_BEHIND = (
    "The ledger was restored from an older backup. Releases made since are withdrawn and their "
    "records will be released again. Anyone who kept those rows can intersect them with the new "
    "classes, which may leave fewer than k patients. Repeat the erasures made since the backup "
    "before approving."
)
_WAREHOUSE_BEHIND = (
    "The warehouse lacks releases that were loaded. If its URL is right, they are lost: they are "
    "marked withdrawn, and `wardflow rebuild` releases their records again."
)


def diagnose(site: Site) -> list[str]:
    """What was lost and what recovering will do about it. Empty if nothing is wrong."""
    return _consequences(_key_is_lost(site), disagreement(site))


def recover(site: Site, steward: str) -> list[str]:
    require_steward(site, steward)
    ledger, warehouse = site.ledger, site.warehouse
    with site.working_alone():
        key_is_lost, found = _key_is_lost(site), disagreement(site)
        consequences = _consequences(key_is_lost, found)
        if not consequences:
            return []
        site.home.purge_work()
        with ledger.transaction():
            for release in releases.find(ledger, None, *PROPOSED):
                releases.move(ledger, release, "void", steward, "Recovery.")
            for release in releases.find(ledger, None, *LIVE) if key_is_lost else found.missing:
                releases.move(ledger, release, "withdrawn", steward, "Recovery.")
            if key_is_lost:
                _adopt_new_key(site)
            _hold_next_releases(site, " ".join(consequences))
            audit.record(ledger, "recovered", steward, " ".join(consequences))
        _ = site.key
        with warehouse.transaction():
            for holding in found.unknown:
                holdings.remove_release(warehouse, holding)
            leave_marks(site)
        synchronize(site)
        tidy(site)
    return consequences


def _key_is_lost(site: Site) -> bool:
    key = load_key(site.home.key_file)
    fingerprint = site.ledger_fingerprint()
    return fingerprint is not None and (key is None or key.fingerprint != fingerprint)


def _consequences(key_is_lost: bool, found: Disagreement) -> list[str]:
    applies = {
        _KEY_LOST: key_is_lost,
        _LEDGER_BEHIND: found.ledger_is_behind or found.unknown,
        _WAREHOUSE_BEHIND: found.missing,
    }
    return [consequence for consequence, happened in applies.items() if happened]


def _adopt_new_key(site: Site) -> None:
    """Hashes made with the lost key match nothing, so they go."""
    key = load_key(site.home.key_file) or create_key(site.home.key_file)
    site.ledger.execute("update ledger.site set key_fingerprint = $1", key.fingerprint)
    site.ledger.execute(
        "truncate ledger.members, ledger.arrivals, ledger.erased, ledger.watched, ledger.merges"
    )


def _hold_next_releases(site: Site, reason: str) -> None:
    alarm = Finding(
        name="recovery",
        stage="source",
        description="The ledger knows everything that was released",
        severity="warning",
        passed=False,
        observed=reason,
    )
    runs.supersede(site.ledger, "A recovery removed its work files.")
    for dataset in site.settings.datasets:
        site.ledger.insert(
            "ledger.runs", dataset=dataset, night=date.today(), outcome="recovery", findings=[alarm]
        )
