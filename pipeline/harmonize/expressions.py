"""Turns a field into SQL that gives its value and tells when that cannot be read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

from pipeline.extract.workspace import literal
from pipeline.files.inference import NOT_AVAILABLE
from pipeline.harmonize.fields import FALSE, MISSING, TRUE, Column, Field, Role, folded

SQL_TYPES = {"text": "varchar", "integer": "bigint", "number": "double", "flag": "bigint"}
SQL_TYPES |= {"boolean": "boolean", "date": "date", "time": "date", "birth date": "date"}
_SHORT_LIST = 40
_ZERO_FRACTIONS = (".0", ".00", ",0", ",00")
# A key that went through a float, as in 1.23457E+15, has lost digits and would join strangers.
_ROUNDED = r"^-?\d[.,]?\d*[eE]\+\d+$"


@dataclass(frozen=True)
class Cell:
    """A source column in the snapshot. `number` and `date` name functions that respell its text."""

    sql: str
    type: pa.DataType
    number: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class Reading:
    value: str
    fails: str | None = None  # true where there is something, but it cannot be read
    failure: str = "unreadable value"
    shown: str = "null"  # the source's value, for the hospital-side file
    instant: str = "null::timestamp"
    contradicts: str | None = None  # true where several flags of a one-hot group are set


class Steps:
    """Values computed once per row. DuckDB would repeat an expression in each branch of a CASE."""

    def __init__(self, rows: str) -> None:
        self._rows = rows
        self._layers = [["file_row_number + 1 as position"]]

    def named(self, value: str) -> str:
        """Each goes in the first layer above those that it uses, so wide tables stay shallow."""
        depth = max((int(used) + 1 for used in re.findall(r"\bstep(\d+)_", value)), default=0)
        self._layers += [[] for _ in range(depth + 1 - len(self._layers))]
        name = f"step{depth}_{len(self._layers[depth])}"
        self._layers[depth].append(f"{value} as {name}")
        return name

    @property
    def rows(self) -> str:
        rows = self._rows
        for layer in self._layers:
            rows = f"(select {', '.join(['*', *layer])} from {rows})"
        return rows


def text(cell: Cell, markers: Iterable[str]) -> str:
    """The cell as text, spelled the same whatever type the source gave it."""
    spelled = cell.sql if cell.type == pa.string() else f"{cell.sql}::varchar"
    if pa.types.is_floating(cell.type) or pa.types.is_decimal(cell.type):
        spelled = _without_zero_fraction(spelled)
    if markers := list(markers):
        return f"case when {_among(spelled, markers)} then null else {spelled} end"
    return spelled


def token(cell: Cell, markers: Iterable[str]) -> str:
    """The text of a cell that holds no words, where N/A and NULL can only mean missing."""
    spelled = text(cell, markers)
    if cell.type != pa.string():
        return spelled
    absent = f"strlen({cell.sql}) < 8 and {_among(f'lower({cell.sql})', NOT_AVAILABLE)}"
    return f"case when {absent} then null else {spelled} end"


def key(cell: Cell, markers: list[str], as_integer: bool, steps: Steps) -> Reading:
    if pa.types.is_integer(cell.type):
        value = cell.sql
        if numbers := [marker for marker in markers if marker.removeprefix("-").isdecimal()]:
            value = f"case when {value} not in ({', '.join(numbers)}) then {value} end"
        return Reading(f"({value})::{'bigint' if as_integer else 'varchar'}")
    spelled = steps.named(token(cell, markers))
    rounded = f"contains({spelled}, '+') and regexp_matches({spelled}, '{_ROUNDED}')"
    value = f"case when not ({rounded}) then {_without_zero_fraction(spelled)} end"
    return Reading(value, rounded, "key rounded by a spreadsheet", spelled)


def plain(cell: Cell, markers: list[str], kind: str, steps: Steps) -> Reading:
    if kind == "text":
        return Reading(text(cell, markers))
    is_yes_or_no = kind in ("flag", "boolean")
    is_integer = pa.types.is_integer(cell.type) and not markers
    if cell.type == pa.bool_() or (is_integer and not is_yes_or_no):
        return Reading(f"{cell.sql}::{SQL_TYPES[kind]}")
    spelled = cell.sql if is_integer else steps.named(_unmarked(token(cell, markers), markers))
    if is_yes_or_no:
        value = _yes_or_no(spelled, is_integer)
    else:
        value = _number(steps.named(f"{cell.number}({spelled})") if cell.number else spelled, kind)
    value = steps.named(f"({value})::{SQL_TYPES[kind]}")
    fails = steps.named(f"{spelled} is not null and {value} is null")
    return Reading(value, fails, shown=spelled)


def coded(cell: Cell, markers: list[str], field: Field, role: Role) -> Reading:
    codes = field.codes or {name: name for name in role.allowed}
    # pandas and spreadsheets save whole numbers as 7.0 once a column has a gap.
    whole = [code for code in codes if code.isdecimal()]
    codes = {code + zeros: codes[code] for code in whole for zeros in _ZERO_FRACTIONS} | codes
    spelled, fold = text(cell, markers), _folding(codes)
    by_target = defaultdict[str, list[str]](list)
    for source, target in codes.items():
        by_target[target].append(source)
    branches = " ".join(
        f"when {_among(spelled, sources, fold)} then {constant(target, role.type)}"
        for target, sources in by_target.items()
    )
    rest = f"when {spelled} is not null then {constant(field.otherwise, role.type)}"
    fails = None if field.otherwise else f"not {_among(spelled, codes, fold)}"
    return Reading(f"case {branches} {rest} end", fails, "unmapped code", spelled)


def one_hot(flags: list[Reading], field: Field, kind: str) -> Reading:
    chosen = " ".join(
        f"when {flag.value} then {constant(level, kind)}"
        for flag, level in zip(flags, field.one_hot.values(), strict=True)
    )
    # With every flag empty nothing is known, so the reference level needs at least one 0.
    known = f"coalesce({', '.join(flag.value for flag in flags)}) is not null"
    value = f"case {chosen} when {known} then {constant(field.reference, kind)} end"
    fails = " or ".join(f"({flag.fails})" for flag in flags if flag.fails)
    shown = f"concat_ws(' ', {', '.join(flag.shown for flag in flags)})"
    values = ", ".join(flag.value for flag in flags)
    several = f"len(list_filter([{values}], lambda flag: flag)) > 1"
    value = f"case when {fails} then null else {value} end" if fails else value
    return Reading(value, fails or None, shown=shown, contradicts=several)


def scaled(reading: Reading, factor: Reading) -> Reading:
    """A number without a known unit is unreadable, not merely missing."""
    no_unit = f"({reading.value}) is not null and ({factor.value}) is null"
    unit = f"concat('unit: ', {factor.shown})"
    shown = f"case when {no_unit} then {unit} else {reading.shown} end"
    value = f"round(({reading.value}) * ({factor.value}), 10)"
    return Reading(value, f"({reading.fails or 'false'}) or ({no_unit})", shown=shown)


def bounded(reading: Reading, bounds: tuple[int, int]) -> Reading:
    outside = f"({reading.value}) not between {bounds[0]} and {bounds[1]}"
    return replace(
        reading,
        value=f"case when not ({outside}) then {reading.value} end",
        fails=f"({reading.fails or 'false'}) or ({outside})",
        shown=f"coalesce(({reading.shown})::varchar, ({reading.value})::varchar)",
    )


def capped(value: str, field: Field) -> str:
    if isinstance(field, Column) and field.cap is not None:
        return f"case when {value} > {field.cap} then {field.cap} else {value} end"
    return value


def constant(target: str | None, kind: str) -> str:
    if not target or target == MISSING:
        return f"null::{SQL_TYPES[kind]}"
    if kind in ("flag", "boolean"):
        return f"{target.lower() in TRUE}::{SQL_TYPES[kind]}"
    return f"{literal(target)}::{SQL_TYPES[kind]}"


def _unmarked(spelled: str, markers: list[str]) -> str:
    """The marker -1 also stands for -1.00, as a decimal column spells it."""
    numbers = ", ".join(
        marker for marker in markers if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", marker)
    )
    marked = f"list_contains([{numbers}]::double[], try_cast({spelled} as double))"
    return f"case when {marked} then null else {spelled} end" if numbers else spelled


def _yes_or_no(value: str, is_number: bool) -> str:
    digit = f"case try_cast({value} as double) when 1 then true when 0 then false end"
    if is_number:
        return digit
    yes, no = (_among(f"lower({value})", words) for words in (TRUE, FALSE))
    return f"case when {yes} then true when {no} then false else {digit} end"


def _number(spelled: str, kind: str) -> str:
    real = f"try_cast({spelled} as double)"
    if kind == "number":
        return f"case when isfinite({real}) then {real} end"
    return f"case when {real} = round({real}) then try_cast({spelled} as bigint) end"


def _without_zero_fraction(spelled: str) -> str:
    stripped = rf"regexp_replace({spelled}, '^(-?\d+)\.0+$', '\1')"
    return f"case when contains({spelled}, '.0') then {stripped} else {spelled} end"


def _folding(codes: dict[str, str]) -> str:
    """SQL around {} that does what `folded` does, unless that confuses two meanings."""
    if len(set(map(folded, codes))) < len({(folded(code), to) for code, to in codes.items()}):
        return "{}"
    if all(map(str.isascii, codes)):
        return "lower({})"
    return "replace(strip_accents(lower({})), 'ς', 'σ')"


def _among(value: str, options: Iterable[str], fold: str = "{}") -> str:
    value, listed = fold.format(value), [fold.format(literal(option)) for option in options]
    # IN becomes a hash join, which is right for a long code list and ruinous for 1,000 columns.
    if len(listed) > _SHORT_LIST:
        return f"({value} in ({', '.join(listed)}))"
    return f"list_contains([{', '.join(listed)}], {value})"
