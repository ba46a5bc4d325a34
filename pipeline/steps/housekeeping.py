"""Removes files once nothing needs them."""

import shutil
import time

from pipeline.release import releases
from pipeline.release.releases import LIVE, OPEN
from pipeline.steps.site import Site

_DAY = 86_400


def tidy(site: Site) -> None:
    """A finished run's work goes at once. A failed run's stays `work_days`, to find the cause."""
    home = site.home
    home.purge_work(older_than_days=site.settings.work_days)
    folders = [folder.name for folder in home.folder("work").iterdir()]
    for run_id in site.ledger.values(
        "select id from ledger.runs where id::text = any(string_to_array($1, '/')) "
        "and outcome in ('nothing', 'waiting', 'released', 'dry run')",
        "/".join(folders),
    ):
        shutil.rmtree(home.work(run_id), ignore_errors=True)

    states = {release.id: release.state for release in releases.find(site.ledger)}
    for folder, needed in (("outbox", OPEN), ("generators", (*OPEN, *LIVE))):
        for path in home.folder(folder).iterdir():
            if path.stem in states:
                is_spent = states[path.stem] not in needed
            else:  # left by a crash, or about to be proposed by another run
                is_spent = time.time() - path.stat().st_mtime > _DAY
            if is_spent:
                path.unlink(missing_ok=True)
