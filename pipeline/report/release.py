"""The page on which a steward decides about one release."""

import re
from typing import Any

from pipeline.release.audit import SYSTEM, Event
from pipeline.release.releases import Proposal
from pipeline.report.page import render
from pipeline.report.review import Review
from pipeline.warehouse.manifest import Column, Manifest

_VERDICTS = {
    "blocked": ("bad", "Blocked. A check failed, and no approval can override it."),
    "waiting": ("warn", "Waiting for your decision. No check blocks it."),
    "approved": ("good", "Approved, and about to be loaded."),
    "rejected": ("bad", "Rejected. Nothing left the hospital."),
    "void": ("warn", "Void. Nothing left the hospital, and its records wait for the next release."),
    "loading": ("good", "Being loaded into the warehouse."),
    "loaded": ("good", "Released to the warehouse."),
    "withdrawn": ("bad", "Withdrawn from the warehouse."),
    "replaced": ("warn", "Replaced by a later release."),
}
_DRY_RUN = {
    "blocked": ("bad", "A dry run. This release would be blocked."),
    "waiting": ("warn", "A dry run. Nothing was released, and there is nothing to approve."),
}


def render_release(
    release: Proposal, review: Review, events: list[Event], dry_run: bool = False
) -> str:
    tone, verdict = (_DRY_RUN if dry_run else _VERDICTS)[release.state]
    return render(
        "release.html",
        release=release,
        manifest=release.manifest,
        review=review,
        tally=review.tally,
        figures=review.figures,
        tone=tone,
        verdict=verdict,
        failures=[finding for finding in review.findings if finding.blocks],
        decisions=[event for event in events if event.actor != SYSTEM or event.comment],
        columns=_source_columns(release.manifest),
        policy_changes=_policy_changes(review.previous, release.manifest),
    )


def _source_columns(manifest: Manifest) -> list[Column]:
    """The columns as the hospital knows them: a range's two bounds are one."""
    columns = {}
    for column in manifest.columns:
        name, meaning = column.name, column.description
        if column.role == "quasi-identifier":
            meaning = meaning.partition(". ")[2]  # the first sentence says how it is stored
            if name not in manifest.policy["quasi_identifiers"]:
                name = re.sub("_(min|max)$", "", name)
        columns[name] = column.model_copy(update={"name": name, "description": meaning})
    return list(columns.values())


def _policy_changes(previous: Manifest | None, now: Manifest) -> list[tuple[str, Any, Any]]:
    if previous is None:
        return []
    return [
        (setting, previous.policy.get(setting), now.policy.get(setting))
        for setting in previous.policy | now.policy
        if previous.policy.get(setting) != now.policy.get(setting)
    ]
