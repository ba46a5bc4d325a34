"""How one value is read from a source row."""

import re
import unicodedata
import zoneinfo
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

MISSING = "missing"  # as the target of a code: the code means that the value is not known
TRUE = ("true", "t", "yes", "y", "1")
FALSE = ("false", "f", "no", "n", "0")
TIME_TYPES = ("date", "time", "birth date")
YEARS = (1700, 9999)  # de-identified extracts move their oldest patients' births 300 years back
_TARGETS = {
    "integer": r"-?\d{1,18}",
    "number": r"-?\d+(\.\d+)?([eE]-?\d+)?",
    "date": r"\d{4}-\d\d-\d\d",
    "flag": f"(?i){'|'.join(TRUE + FALSE)}",
}
_TARGETS["boolean"] = _TARGETS["flag"]


def _known_zone(name: str) -> str:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("name a time zone such as Europe/Athens or UTC") from None
    return name


def _as_list(given: Any) -> Any:
    items = given if isinstance(given, list | tuple) else [given]
    return ["null" if item is None else item for item in items]


Text = Annotated[str, AfterValidator(lambda text: unicodedata.normalize("NFC", text.strip()))]
Names = Annotated[list[Text], BeforeValidator(_as_list)]
Target = Annotated[Text, BeforeValidator(lambda given: MISSING if given is None else given)]
Zone = Annotated[str, AfterValidator(_known_zone)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


@dataclass(frozen=True)
class Role:
    """What a field is to its entity. A row is rejected if a needed value cannot be read."""

    type: str
    needed: bool = True
    allowed: tuple[str, ...] = ()
    bounds: tuple[int, int] | None = None


class Field(Strict):
    column: Names = []
    value: Text | None = None
    one_hot: dict[Text, Text] = {}
    reference: Text | None = None
    missing: Names = []
    codes: dict[Text, Target] = {}
    otherwise: Target = ""
    format: str | None = None
    scale: "Field | None" = None

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, given: Any) -> Any:
        given = {"column": given} if isinstance(given, str | list) else given
        if isinstance(given, dict) and isinstance(given.get("scale"), str | int | float):
            return given | {"scale": {"value": given["scale"]}}
        return given

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if bool(self.column) + (self.value is not None) + bool(self.one_hot) != 1:
            raise ValueError("give exactly one of column, value and one_hot")
        if self.reference and not self.one_hot:
            raise ValueError("reference is the level of a one_hot group in which no flag is set")
        if (self.codes and not self.column) or (self.otherwise and not self.codes):
            raise ValueError("codes need a column, and otherwise needs codes")
        if self.format and self.format != "excel" and not _is_date_format(self.format):
            raise ValueError("format must be excel, or a pattern such as %d/%m/%Y %H:%M")
        return self

    def sources(self) -> list[list[str]]:
        """The source columns that it reads, each as the names that the column may have."""
        own = [self.column] if self.column else [[flag] for flag in self.one_hot]
        return own + (self.scale.sources() if self.scale else [])

    def misfits(self, role: Role) -> list[str]:
        """Whatever keeps this field from playing `role`."""
        targets = [self.value, self.reference, self.otherwise]
        targets += [*self.codes.values(), *self.one_hot.values()]
        pattern = "|".join(role.allowed) or _TARGETS.get(role.type, "(?s).*")
        wanted = f"one of {', '.join(role.allowed)}" if role.allowed else f"of type {role.type}"
        problems = [
            f'"{target}" is not {wanted}. Write {MISSING} for a code that means unknown'
            for target in dict.fromkeys(targets)
            if target and target != MISSING and not re.fullmatch(pattern, target)
        ]
        is_time = role.type in TIME_TYPES
        if (is_time or role.type.endswith("key")) and (self.codes or not self.column):
            problems.append(f"a {role.type} is read from a column, without codes")
        if self.format and not is_time:
            problems.append("format applies to dates only")
        if role.type == "birth date" and "%y" in (self.format or ""):
            problems.append("%y cannot tell 1925 from 2025. Export birth dates with their century")
        if self.scale and role.type != "number":
            problems.append("scale needs type: number")
        return problems + (self.scale.misfits(Role("number")) if self.scale else [])


class Column(Field):
    """A field that becomes a column of the analysis table."""

    type: Literal["text", "integer", "number", "flag", "boolean", "date"] = "text"
    unit: str | None = None
    cap: int | None = None
    description: str | None = None

    @model_validator(mode="after")
    def _cap_is_for_numbers(self) -> Self:
        if self.cap is not None and self.type not in ("integer", "number"):
            raise ValueError("cap needs type: integer or number")
        return self

    def meaning(self, name: str) -> str:
        unit = f" In {self.unit}." if self.unit else ""
        cap = f" Values over {self.cap} are given as {self.cap}." if self.cap is not None else ""
        return f"{(self.description or name).rstrip('.')}.{unit}{cap}"


class StayColumn(Column):
    """A stay may have several encounters, and takes this value from one of them."""

    take: Literal["first", "last"] = "first"


def _is_date_format(pattern: str) -> bool:
    known = re.fullmatch(r"([^%]|%[YymdbBHIMSfpaAj])+", pattern)
    return bool(known and re.search("%[Yy]", pattern))


def folded(text: str) -> str:
    """Without letter case, accents or a final sigma, none of which Greek capitals have."""
    letters = unicodedata.normalize("NFD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
