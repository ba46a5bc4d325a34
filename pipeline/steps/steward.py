"""A steward's decisions on one release."""

from pipeline.errors import TransientError, WardflowError
from pipeline.release import audit, releases, runs
from pipeline.release.releases import PROPOSED, Release, State
from pipeline.steps.housekeeping import tidy
from pipeline.steps.load import approved_bytes, load_release
from pipeline.steps.reporting import rewrite_report
from pipeline.steps.site import Site
from pipeline.steps.synchronize import synchronize

_SHORTEST_HASH = 8


def find_proposed(site: Site, name: str | None) -> Release:
    """By release id or by dataset. With no name, the only one that awaits a decision."""
    if name and name not in site.settings.datasets and not releases.find(site.ledger, name):
        return releases.get(site.ledger, name)
    found = releases.find(site.ledger, name, *PROPOSED)
    if not found:
        raise WardflowError("No release is waiting. `wardflow releases` shows each one's state.")
    if len(found) > 1:
        waiting = ", ".join(f"{release.id} ({release.dataset})" for release in found)
        raise WardflowError(f"Several releases are waiting: {waiting}. Name one.")
    return found[0]


def approve(
    site: Site, release: Release, steward: str, comment: str = "", content_hash: str | None = None
) -> Release:
    """`content_hash`, or its start, is what the steward read in the report."""
    if content_hash is not None and not (
        len(content_hash) >= _SHORTEST_HASH
        and release.content_hash.startswith(content_hash.lower())
    ):
        raise WardflowError(
            f"Release {release.id} does not have that content hash. Give at least the first "
            f"{_SHORTEST_HASH} characters of the hash in its own report."
        )
    if release.state == "approved":
        raise WardflowError(f"Release {release.id} is already approved. `wardflow run` loads it.")
    if release.state == "waiting":
        if release.dataset not in site.settings.datasets:
            raise WardflowError(
                f"{site.home.settings_file} no longer has the dataset {release.dataset}. Put it "
                f"back, or run `wardflow reject {release.id}`."
            )
        approved_bytes(site, release)
    return _decide(site, release, "approved", steward, comment)


def load_approved(site: Site, release: Release) -> Release:
    """Load at once what would otherwise go out with the next run."""
    with site.working_on(release.dataset):
        run = runs.last_accepted(site.ledger, release.dataset)
        assert run
        try:
            return load_release(site, releases.get(site.ledger, release.id), run)
        except TransientError as error:
            raise TransientError(f"{error} The approval stands; the next run loads it.") from None
        except WardflowError as error:
            raise WardflowError(f"The approval is recorded, but: {error}") from None
        finally:
            tidy(site)


def reject(site: Site, release: Release, steward: str, comment: str = "") -> Release:
    return _decide(site, release, "rejected", steward, comment)


def withdraw(site: Site, release: Release, steward: str, comment: str = "") -> Release:
    """Its records are not released again."""
    withdrawn = _decide(site, release, "withdrawn", steward, comment)
    apply_withdrawals(site)
    return withdrawn


def apply_withdrawals(site: Site) -> None:
    try:
        synchronize(site)
    except TransientError as error:
        raise TransientError(
            f"{error} The withdrawal is recorded; the next run applies it."
        ) from None
    except WardflowError as error:
        raise WardflowError(
            f"{error} The withdrawal is recorded in this ledger; repeat it if you restore another."
        ) from None


def require_steward(site: Site, name: str) -> None:
    stewards = site.settings.stewards
    if not name.strip() or name == audit.SYSTEM:
        raise WardflowError("A decision needs a person's name. Give it with --by.")
    if stewards and name not in stewards:
        raise WardflowError(
            f'"{name}" is not among the stewards in {site.home.settings_file}. '
            "Give a steward's name with --by, or add this one there."
        )


def _decide(site: Site, release: Release, state: State, steward: str, comment: str) -> Release:
    require_steward(site, steward)
    with site.working_on(release.dataset):
        release = releases.move(site.ledger, release, state, steward, comment)
        rewrite_report(site, release)
        tidy(site)
    return release
