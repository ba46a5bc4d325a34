"""Removes files once nothing needs them."""

import shutil
import time

from pipeline.release import releases
from pipeline.release.releases import LIVE, OPEN
from pipeline.steps.site import Site

_DAY = 86_400


def tidy(site: Site, spare_unknown: bool = True) -> None:
    """A finished run's work goes at once. A failed run's stays `work_days`, to find the cause.

    A release's file that the ledger does not know was left by a crash, or belongs to a later
    backup of the ledger. It is spared for a day, unless it may hold an erased patient.
    """
    # Under this lock no other run is halfway through entering a release, or through tidying.
    with site.ledger.locked("propose"):
        _remove_work(site)
        states = {release.id: release.state for release in releases.find(site.ledger)}
        for folder, needed in (("outbox", OPEN), ("generators", (*OPEN, *LIVE))):
            for path in site.home.folder(folder).iterdir():
                if path.stem in states:
                    is_spent = states[path.stem] not in needed
                else:
                    is_spent = not spare_unknown or time.time() - path.stat().st_mtime > _DAY
                if is_spent:
                    path.unlink()


def expire_work(site: Site) -> None:
    with site.ledger.locked("propose"):
        site.home.purge_work(older_than_days=site.settings.work_days)


def _remove_work(site: Site) -> None:
    expire_work(site)
    for run_id in site.ledger.values(
        "select id from ledger.runs where id::text = any(string_to_array($1, '/')) "
        "and outcome not in ('running', 'failed')",
        "/".join(folder.name for folder in site.home.folder("work").iterdir()),
    ):
        shutil.rmtree(site.home.work(run_id), ignore_errors=True)
