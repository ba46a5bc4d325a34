"""A study as one page: the recommendation first, then the evidence."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.anonymize.policy import MondrianPolicy
from pipeline.evaluate.recommendation import protective
from pipeline.evaluate.study_result import Option, Recommendation, StudyResult
from pipeline.report import study_charts
from pipeline.report.page import decimal, percent, render, write_page


def write_report(result: StudyResult, path: Path | str) -> None:
    advice = result.recommendation
    page = render(
        "study.html",
        result=result,
        conclusions=list(conclusions(result)),
        unreserved=bool(advice and advice.policy and not any(_reservations(advice, advice.policy))),
        charts=study_charts,
    )
    write_page(page, path)


def conclusions(result: StudyResult) -> Iterator[str]:
    """What a steward should take away, in sentences."""
    if result.recommendation is None:
        return
    yield from _on_anonymization(result.recommendation, result.options)
    for option in result.options:
        if option.method == "tabddpm" and option.auc_loss is not None:
            yield _on_synthesis(result.recommendation, option)


def _on_anonymization(advice: Recommendation, options: list[Option]) -> Iterator[str]:
    limit = f"{advice.max_auc_loss:g}"
    if advice.policy is None:
        yield f"No policy tried lowers the risk and keeps the loss of AUC within {limit}."
        measured = [o for o in protective(options, options[0]) if o.auc_loss is not None]
        if cheapest := min(measured, key=lambda option: option.auc_loss or 0, default=None):
            yield f"The cheapest, set {cheapest.qi_set} at k = {cheapest.k}, {_loss(cheapest)}."
        return
    policy = advice.policy
    yield (
        f"Recommended: k = {policy.k} on {', '.join(advice.quasi_identifiers)} (set "
        f"{policy.qi_set}), the lowest risk within an AUC loss of {limit}."
    )
    yield (
        f"It takes the average risk from {percent(options[0].risk, 2)} to "
        f"{percent(policy.risk, 2)}, and {_loss(policy)}."
    )
    yield from _reservations(advice, policy)


def _reservations(advice: Recommendation, policy: Option) -> Iterator[str]:
    if policy.k < (usual := MondrianPolicy.model_fields["k"].default):
        yield f"That is weaker than the default, k = {usual}. Consider allowing a larger loss."
    if not advice.certain:
        yield f"The interval reaches past {advice.max_auc_loss:g}, so the true loss may be over it."
    if (policy.highest_risk or 0) > 1.001 / policy.k:
        yield (
            "It leaves out quasi-identifiers of the other sets, and someone who knows those too "
            f"can pick out some patients with a chance of {percent(policy.highest_risk, 0)}."
        )


def _on_synthesis(advice: Recommendation, option: Option) -> str:
    if not option.gate_passed:
        return "A synthetic table failed the privacy gate, so it could not be released."
    verdict = "within" if advice.synthesis_qualifies else "over"
    return f"A synthetic table passed the privacy gate and {_loss(option)}: {verdict} the limit."


def _loss(option: Option) -> str:
    gain = option.cost.difference
    assert gain is not None
    interval = f"{decimal(-gain.high)} to {decimal(-gain.low)}"
    if gain.value > 0:
        return f"loses no AUC (95% interval of the loss {interval})"
    return f"loses {decimal(-gain.value)} of AUC (95% interval {interval})"
