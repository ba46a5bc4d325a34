"""Makes the warehouse hold what the ledger says it should, in one transaction.

The ledger is always written first and this only compares the two, so it is safe to repeat after a
crash at any point.
"""

from dataclasses import dataclass

import pyarrow as pa

from pipeline.errors import WardflowError
from pipeline.postgres.migrate import migrate
from pipeline.release import audit, members, releases, withdrawal
from pipeline.release.durable import write_durably
from pipeline.release.key import load_key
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
    is_unused = not roles.is_set_up(warehouse) and not releases.find(site.ledger, None, *RELEASED)
    if is_unused and not site.home.mark_file.exists():
        return
    enter_warehouse(site)
    with warehouse.locked(f"warehouse {name}"):
        held = holdings.holdings(warehouse, name)
        known = releases.find(site.ledger, None, *RELEASED)
        if problem := explain(_compare(site, held, known)):
            with warehouse.transaction():  # taking rows out is safe whichever side is behind
                _remove_withdrawn(site, held, known)
            raise WardflowError(problem)
        with warehouse.transaction():
            if incoming and incoming[0].id not in held:
                release, rows = incoming
                publish(warehouse, name, release.dataset, release.id, release.manifest, rows)
                held = holdings.holdings(warehouse, name)
            _remove_withdrawn(site, held, known)
            leave_marks(site)
        _record_loads(site, held, known)


def leave_marks(site: Site) -> None:
    """In the home too, since one backup of the private cluster takes both databases back."""
    mark = audit.latest_mark(site.ledger)
    holdings.set_marks(site.warehouse, site.settings.site, mark, site.ledger_fingerprint() or "")
    write_durably(site.home.mark_file, mark.encode())


def enter_warehouse(site: Site) -> None:
    migrate(site.warehouse, "warehouse")
    roles.require_site(site.warehouse, site.settings.site)


def disagreement(site: Site) -> Disagreement:
    enter_warehouse(site)
    held = holdings.holdings(site.warehouse, site.settings.site)
    return _compare(site, held, releases.find(site.ledger, None, *RELEASED))


def _compare(site: Site, held: dict[str, Holding], known: list[Release]) -> Disagreement:
    mark, fingerprint = holdings.marks(site.warehouse, site.settings.site)
    at_home = site.home.mark_file.read_text() if site.home.mark_file.exists() else None
    forgotten = {m for m in (mark, at_home) if m and not audit.has_mark(site.ledger, m)}
    if mark in forgotten:
        _refuse_another_homes_rows(site, fingerprint)
    ids = {release.id for release in known}
    present = {holding.release_id for holding in held.values() if not holding.withdrawn}
    absent = [r for r in known if r.state == "loaded" and r.id not in present]
    return Disagreement(
        ledger_is_behind=bool(forgotten),
        unknown=[held[release_id] for release_id in sorted(present - ids)],
        missing=[release for release in absent if not _replacement(release, held, known)],
    )


def _refuse_another_homes_rows(site: Site, fingerprint: str | None) -> None:
    """A recovery would take them for this site's own, and withdraw them."""
    key, name = load_key(site.home.key_file), site.settings.site
    own = (key and key.fingerprint, site.ledger_fingerprint())
    if fingerprint and fingerprint not in own:
        raise WardflowError(
            f'The warehouse knows the site "{name}" with another key and another ledger. Give this '
            f"home another `site` in {site.home.settings_file}, or restore that key or ledger. If "
            "both are lost, the warehouse's owner can run `update wardflow.sites set "
            f"key_fingerprint = null where name = '{name}'`; then run `wardflow recover`."
        )


def explain(found: Disagreement) -> str | None:
    if found.unknown or found.ledger_is_behind:
        unknown = ", ".join(holding.release_id for holding in found.unknown)
        seen = f"releases in the warehouse ({unknown})" if unknown else "its own latest events"
        return (
            f"The ledger does not know {seen}, so records could be released twice. Check its URL, "
            "or restore its latest backup. If there is no later backup, run `wardflow recover`."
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
