"""Choosing the strongest policy that a stated loss of AUC allows."""

from pipeline.evaluate.study_result import Option, Recommendation

# A set that leaves the telling columns alone costs nothing because it hides nothing.
_MOST_RISK_LEFT = 0.9


def protective(options: list[Option], original: Option) -> list[Option]:
    """The Mondrian policies that lower the risk by a tenth or more."""
    ceiling = _MOST_RISK_LEFT * (original.risk or 0)
    return [o for o in options if o.method == "mondrian" and (o.risk or 0) <= ceiling]


def recommend(
    options: list[Option], qi_sets: dict[str, list[str]], max_auc_loss: float
) -> Recommendation:
    """Synthesis is judged but not chosen: its risk is an estimate, where Mondrian's is a count."""
    affordable = [o for o in options if o.auc_loss is not None and o.auc_loss <= max_auc_loss]
    best = min(protective(affordable, options[0]), key=lambda o: (o.risk, -o.k), default=None)
    difference = best.cost.difference if best else None
    return Recommendation(
        max_auc_loss=max_auc_loss,
        policy=best,
        quasi_identifiers=qi_sets[best.qi_set] if best else [],
        certain=difference is not None and -difference.low <= max_auc_loss,
        synthesis_qualifies=any(option.gate_passed for option in affordable),
    )
