"""The facts that a release's report shows. They stay in the hospital's ledger."""

from typing import Any

from pydantic import BaseModel

from pipeline.release.runs import Tally
from pipeline.report.distributions import Distribution
from pipeline.validate.finding import Finding
from pipeline.warehouse.manifest import Manifest


class Review(BaseModel):
    site: str
    has_patient_keys: bool
    tally: Tally
    findings: list[Finding]
    figures: dict[str, Any]  # of the anonymizer or the generator
    utility: dict[str, Any]
    distributions: list[Distribution]
    previous_id: str | None
    previous: Manifest | None
    previous_tally: Tally | None
