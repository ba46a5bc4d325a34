"""What each column of an analysis table must look like, derived from its mapping."""

from pydantic import BaseModel

from pipeline.harmonize.entities import OUTCOMES, SEXES
from pipeline.harmonize.fields import MISSING, Column
from pipeline.harmonize.mapping import Mapping


class Rule(BaseModel):
    description: str = ""
    low: float | None = None
    high: float | None = None
    allowed: list[str] = []
    complete: bool = False


_READMISSION = {
    "AGE": Rule(low=0, high=90),
    "SEX": Rule(allowed=list(SEXES)),
    "CURADM_DAYS": Rule(low=1, complete=True),
    "OUTCOME": Rule(allowed=list(OUTCOMES)),
    "CURRICU_FLAG": Rule(low=0, high=1),
    "PREVADM_NO": Rule(low=0, complete=True),
    "PREVADM_DAYS": Rule(low=0, complete=True),
    "PREVICU_DAYS": Rule(low=0),
    "READMISSION_30_DAYS": Rule(low=0, high=1, complete=True),
}


def rules_of(mapping: Mapping, table: str) -> dict[str, Rule]:
    """Empty for `diagnoses`, whose columns depend on the data and are all flags."""
    declared = {
        slot.path[-1]: _rule(slot.field)
        for slot in mapping.carried()
        if isinstance(slot.field, Column)
    }
    return {
        name: (_READMISSION | declared)[name].model_copy(update={"description": description})
        for name, description in mapping.columns(table).items()
    }


def _rule(column: Column) -> Rule:
    if column.type == "flag":
        return Rule(low=0, high=1)
    allowed: set[str | None] = set()
    if column.type == "text" and (column.codes or column.one_hot):
        allowed = {
            *column.codes.values(),
            *column.one_hot.values(),
            column.otherwise,
            column.reference,
        }
    values = sorted(value for value in allowed if value and value != MISSING)
    return Rule(high=column.cap, allowed=values)
