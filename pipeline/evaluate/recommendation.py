"""Choosing the strongest policy that a stated loss of AUC allows."""

from pipeline.evaluate.study_result import Option, Recommendation


def recommend(
    options: list[Option], qi_sets: dict[str, list[str]], max_auc_loss: float
) -> Recommendation:
    """Synthesis is judged but not chosen: its risk is an estimate, where Mondrian's is a count."""
    affordable = [o for o in options if o.auc_loss is not None and o.auc_loss <= max_auc_loss]
    anonymized = [option for option in affordable if option.method == "mondrian"]
    best = min(anonymized, key=lambda o: (o.risk, -o.k, o.auc_loss), default=None)
    difference = best.cost.difference if best else None
    return Recommendation(
        max_auc_loss=max_auc_loss,
        policy=best,
        quasi_identifiers=qi_sets[best.qi_set] if best else [],
        certain=difference is not None and -difference.low <= max_auc_loss,
        synthesis_qualifies=any(option.gate_passed for option in affordable),
    )
