"""The failures of synthesis that a caller may want to tell apart."""

from pipeline.errors import WardflowError
from pipeline.synthesize.figures import GateResult


class TooFewPatientsError(WardflowError):
    """The table is too small to train on and to keep two holdouts."""


class GateFailedError(WardflowError):
    """The sample failed the privacy gate, so there is nothing to release."""

    def __init__(self, gate: GateResult) -> None:
        failures = "; ".join(
            f"{check.name} is {check.value:.3g}, over its limit of {check.limit:.3g}"
            for check in gate.checks
            if not check.passed
        )
        super().__init__(
            f"The privacy gate failed, so nothing is released: {failures}. If patients have "
            "several rows, name the patient column. Otherwise use more patients or fewer columns."
        )
        self.gate = gate
