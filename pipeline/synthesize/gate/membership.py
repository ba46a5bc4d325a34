"""Membership attacks: telling who was trained on."""

import numpy as np

from pipeline.synthesize.figures import GateCheck
from pipeline.synthesize.gate.panel import MAX_BALANCED_SCORE, Z_SCORE, Panel, RealRows
from pipeline.synthesize.generator import Generator

_PANEL_ROWS, _LOSSES_DRAWN = 2000, 100_000


def check_losses(real: RealRows, generator: Generator) -> GateCheck:
    """This attacker holds the generator itself, which fits memorized rows too well."""
    panel = real.panel(_PANEL_ROWS)
    encoded = generator.codec.encode(panel.table)
    losses = generator.model.losses(encoded, repeats=_LOSSES_DRAWN // len(encoded))
    clue = "how well the model fits a patient's rows"
    return check_membership("loss", clue, panel, panel.mean_by_patient(losses))


def check_membership(name: str, clue: str, panel: Panel, scores: np.ndarray) -> GateCheck:
    """The AUC of guessing that patients with low scores were trained on."""
    training, held_out = np.sort(scores[panel.is_training]), scores[~panel.is_training]
    below, up_to = (np.searchsorted(training, held_out, side) for side in ("left", "right"))
    auc = (below + up_to).mean() / 2 / len(training)
    error = np.sqrt((len(scores) + 1) / (12 * len(training) * len(held_out)))
    return GateCheck(
        name=f"membership_by_{name}",
        description=f"How well an attacker tells training patients from held-out ones by {clue} "
        "(AUC). 0.5 is a coin toss.",
        value=auc if np.isfinite(scores).all() else 1,
        limit=max(MAX_BALANCED_SCORE, 0.5 + Z_SCORE * error),
    )
