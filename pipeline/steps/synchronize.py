"""Makes the warehouse hold what the ledger says it should, in one transaction.

The ledger is always written first and this only compares the two, so it is safe to repeat after a
crash at any point.
"""

from dataclasses import dataclass

import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.postgres.migrate import migrate
from pipeline.release import audit, members, releases, withdrawal
from pipeline.release.releases import LIVE, RELEASED, Release
from pipeline.steps.site import Site
from pipeline.warehouse import holdings, roles
from pipeline.warehouse.holdings import Holding
from pipeline.warehouse.load import publish


@dataclass(frozen=True)
class Disagreement:
    """Signs that one of the two databases was restored from an older backup."""

    ledger_is_behind: bool
    unknown: list[Holding]
    missing: list[Release]


def synchronize(site: Site, incoming: tuple[Release, pa.Table] | None = None) -> None:
    """Apply withdrawals, and publish the incoming release if there is one."""
    warehouse, name = site.warehouse, site.settings.site
    if not roles.is_set_up(warehouse) and not releases.find(site.ledger, None, *RELEASED):
        return
    enter_warehouse(site)
    with warehouse.locked(f"warehouse {name}"):
        held = holdings.holdings(warehouse, name)
        known = releases.find(site.ledger, None, *RELEASED)
        if problem := _explain(compare(site, held, known)):
            with warehouse.transaction():  # taking rows out is safe whichever side is behind
                _remove_withdrawn(site, held, known)
            raise WardflowError(problem)
        with warehouse.transaction():
            if incoming and incoming[0].id not in held:
                release, rows = incoming
                publish(warehouse, name, release.dataset, release.id, release.manifest, rows)
                held = holdings.holdings(warehouse, name)
            _remove_withdrawn(site, held, known)
            holdings.set_ledger_mark(warehouse, name, audit.latest_mark(site.ledger))
        _record_loads(site, held, known)


def enter_warehouse(site: Site) -> None:
    migrate(site.warehouse, "warehouse")
    roles.require_site(site.warehouse, site.settings.site)


def compare(site: Site, held: dict[str, Holding], known: list[Release]) -> Disagreement:
    mark = holdings.ledger_mark(site.warehouse, site.settings.site)
    ids = {release.id for release in known}
    present = {holding.release_id for holding in held.values() if not holding.withdrawn}
    absent = [r for r in known if r.state == "loaded" and r.id not in present]
    return Disagreement(
        ledger_is_behind=mark is not None and not audit.has_mark(site.ledger, mark),
        unknown=[held[release_id] for release_id in sorted(present - ids)],
        missing=[release for release in absent if not _replacement(release, held, known)],
    )


def _explain(found: Disagreement) -> str | None:
    if found.unknown or found.ledger_is_behind:
        unknown = ", ".join(holding.release_id for holding in found.unknown)
        seen = f"holds releases ({unknown})" if unknown else "has seen events"
        return (
            f"The warehouse {seen} of this site that the ledger does not know, so records could be "
            "released twice. Restore the ledger's latest backup, and check that no other hospital "
            "uses this site's name. If there is no later backup, run `wardflow recover`."
        )
    if found.missing:
        missing = ", ".join(release.id for release in found.missing)
        return (
            f"The warehouse lacks releases that were loaded ({missing}). "
            "Check its URL, or restore its latest backup. If they are lost, run `wardflow recover`."
        )
    return None


def _replacement(
    release: Release, held: dict[str, Holding], known: list[Release]
) -> Release | None:
    later = (other for other in reversed(known) if other.number > release.number)
    return next(
        (r for r in later if r.replaces_earlier and r.dataset == release.dataset and r.id in held),
        None,
    )


def _remove_withdrawn(site: Site, held: dict[str, Holding], known: list[Release]) -> None:
    withdrawn = withdrawal.withdrawn_groups(site.ledger)
    for release in known:
        holding = held.get(release.id)
        if holding is None or holding.withdrawn:
            continue
        if release.state not in LIVE or _replacement(release, held, known):
            holdings.remove_release(site.warehouse, holding)
        elif groups := withdrawn.get(release.number, set()) - holding.withdrawn_groups:
            holdings.remove_groups(site.warehouse, holding, sorted(groups))


def _record_loads(site: Site, held: dict[str, Holding], known: list[Release]) -> None:
    ledger = site.ledger
    replaced: dict[str, list[Release]] = {}
    with ledger.transaction():
        for release in known:
            if release.state == "loading" and release.id in held:
                release = releases.move(ledger, release, "loaded")
            if release.state != "replaced" and (successor := _replacement(release, held, known)):
                releases.move(ledger, release, "replaced", comment=f"By {successor.id}.")
                replaced.setdefault(successor.id, []).append(release)
        for successor_id, earlier in replaced.items():
            members.drop_rereleased(ledger, earlier, releases.get(ledger, successor_id))
