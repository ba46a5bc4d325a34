"""The result of one check. It holds counts and shares, never a cell value."""

from typing import Literal

from pydantic import BaseModel

Stage = Literal["source", "harmonized", "release", "privacy"]


class Finding(BaseModel):
    """A failed warning holds the release for a steward. A failed error blocks it for everyone."""

    name: str
    stage: Stage
    description: str
    severity: Literal["warning", "error"]
    passed: bool
    observed: str

    @property
    def blocks(self) -> bool:
        return self.severity == "error" and not self.passed
