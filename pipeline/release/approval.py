"""Which releases need a steward, and the proof of approval that loading demands."""

from pipeline.errors import WardflowError
from pipeline.postgres.database import Database
from pipeline.release import audit, members, releases, runs
from pipeline.release.hashes import Hashes
from pipeline.release.releases import PROPOSED, RELEASED, Release
from pipeline.release.runs import Run

_DECISIONS = ("approved", "rejected", "void", "withdrawn", "replaced")


def shared_patients(
    ledger: Database, dataset: str, patients: Hashes, replaces_earlier: bool
) -> dict[str, int]:
    """How many of these patients each dataset has released or proposed to release."""
    by_dataset: dict[str, list[Release]] = {}
    for release in releases.find(ledger, None, *PROPOSED, *RELEASED):
        if replaces_earlier or release.dataset != dataset:
            by_dataset.setdefault(release.dataset, []).append(release)
    counts = {
        name: members.count_shared_patients(ledger, patients, theirs)
        for name, theirs in by_dataset.items()
    }
    return {name: count for name, count in counts.items() if count}


def holds(ledger: Database, run: Run, synthetic: bool, shared: dict[str, int]) -> list[str]:
    """Why this run's release needs a steward, in the steward's words. None means it does not."""
    history = releases.find(ledger, run.dataset)
    last = next((release for release in reversed(history) if release.state in RELEASED), None)
    reasons = []
    if last is None:
        reasons.append("It is this dataset's first release.")
    else:
        if run.options.rebuild:
            reasons.append(
                "It rebuilds the dataset, and so releases old records again. Anyone who kept the "
                "earlier rows can intersect them with these, which may leave fewer than k patients."
            )
        if last.policy_digest != run.policy_digest:
            reasons.append("The policy has changed since the last release.")
        if last.mapping_digest != run.mapping_digest:
            reasons.append("The mapping has changed since the last release.")
        if last.state == "withdrawn":
            reasons.append("The release before it was withdrawn.")
        if synthetic:
            reasons.append("It comes from a newly trained generator.")
    since = history[history.index(last) + 1 :] if last else history
    if any(release.state == "rejected" for release in since):
        reasons.append("A steward rejected the release before it.")
    reasons += [
        f"It shares {count:,} patients with the dataset {other}."
        for other, count in shared.items()
        if other != run.dataset and not _overlap_accepted(ledger, run.dataset, other)
    ]
    alarms = runs.alarms_after(ledger, run.dataset, last.run_id if last else 0)
    return reasons + [alarm.observed for alarm in alarms]


def require_approval(ledger: Database, release: Release) -> None:
    """The audit trail's last word must be an approval of this content, whatever the state says."""
    decision = last_decision(ledger, release)
    if not (
        decision
        and decision.action == "approved"
        and decision.content_hash == release.content_hash
        and (decision.actor != audit.SYSTEM or not release.holds)
    ):
        raise WardflowError(
            f"The audit trail holds no approval of release {release.id} with its present content "
            f"hash, so it was not loaded. Run {way_out(release)}."
        )


def last_decision(ledger: Database, release: Release) -> audit.Event | None:
    events = reversed(audit.events(ledger, release_id=release.id))
    return next((event for event in events if event.action in _DECISIONS), None)


def way_out(release: Release) -> str:
    """The command that abandons an open release."""
    if release.state == "loading":
        return f"`wardflow withdraw {release.id}`, as its records already count as released"
    return f"`wardflow reject {release.id}`, which returns its records to the pool"


def _overlap_accepted(ledger: Database, dataset: str, other: str) -> bool:
    """A steward accepts the overlap of two datasets once, on a report of either."""
    return any(
        release.holds and stated in release.shared_patients
        for name, stated in ((dataset, other), (other, dataset))
        for release in releases.find(ledger, name, *RELEASED)
    )
