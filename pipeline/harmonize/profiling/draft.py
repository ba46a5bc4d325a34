"""Writes a first mapping and policy. Whatever could not be guessed is left for `check` to find."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pipeline.files import FileOptions
from pipeline.harmonize.dictionary import readmission_columns
from pipeline.harmonize.entities import OUTCOMES, SEXES
from pipeline.harmonize.profiling.layout import Layout
from pipeline.harmonize.profiling.names import looks_like
from pipeline.harmonize.profiling.samples import Sample, SampledColumn
from pipeline.harmonize.profiling.summary import MIN_PATIENTS, TableSummary

Lines = Iterator[str]
_CHOICES = {"sex": SEXES, "outcome": OUTCOMES, "inpatient": ("yes", "no")}
_GUESSES = {
    "sex": {"f|female|woman|θ|θήλυ|γυναίκα|8532": "Female", "m|male|man|άρρεν|άνδρας|8507": "Male"},
    "inpatient": {
        "i|ip|imp|inpatient|9201|262": "yes",
        "o|op|e|amb|ambulatory|outpatient|emer|emergency|wellness|urgentcare|virtual": "no",
    },
    "outcome": {
        "heal.*|cured|ίαση": "Healing",
        "improve.*|βελτίωση": "Improvement",
        "unchanged|no change|αμετάβλητη": "No change",
        "worse.*|deteriorat.*|επιδείνωση": "Deterioration",
    },
}


def write(
    layout: Layout, summaries: list[TableSummary], files: FileOptions
) -> tuple[str, dict[str, Any]]:
    draft = _Draft(layout, summaries)
    if layout.encounters:
        body, policy = list(draft.stays(layout.encounters)), stay_policy()
    else:
        widest = max(layout.samples, key=lambda sample: len(sample.columns))
        body, policy = list(draft.flat(widest)), _flat_policy(_flat_columns(widest))
    heading = [
        "# A draft, guessed from names and types. Correct it, then run `wardflow check`.",
        "# The language is described in docs/mapping.md.",
        "format: 1",
    ]
    if settings := files.model_dump(exclude_unset=True):
        heading.append(f"files: {json.dumps(settings, ensure_ascii=False)}")
    zones = "required here" if any(s.has_zones for s in layout.samples) else "if times are in UTC"
    heading += [f"# timezone: Europe/Athens  # {zones}", '# missing: ["?"]  # markers of no value']
    return "\n".join([*heading, *body, ""]), policy


def stay_policy() -> dict[str, Any]:
    *features, label = readmission_columns(0)
    return _policy(features, ["SEX", "OUTCOME"], label)


class _Draft:
    def __init__(self, layout: Layout, summaries: list[TableSummary]) -> None:
        self._layout = layout
        self._values = {(t.name, c.name): c.values for t in summaries for c in t.columns}

    def stays(self, encounters: Sample) -> Lines:
        layout = self._layout
        yield from self._patient(layout.patients or encounters)
        yield from self._encounter(encounters)
        if icu := layout.table("icu stays"):
            yield from _section("icu_stay", icu)
            yield _required("encounter", layout.encounter_column(icu))
            yield _required("started", icu.find("start", "date"))
            yield _required("ended", icu.find("end", "date"))
        if conditions := layout.table("conditions"):
            yield from _section("condition", conditions)
            yield from _optional("patient", layout.patient_column(conditions))
            yield from _optional("encounter", layout.encounter_column(conditions))
            yield _required("code", code := conditions.find("code"))
            system = "icd9" if code and "9" in code.name else "icd10"
            yield f"  system: {system}  # check: icd9, icd10, other, or a column with codes"
        if merges := layout.table("merges"):
            yield from _section("merge", merges)
            yield from (_required(name, None) for name in ("old", "new"))
        if opt_outs := layout.table("opt-outs"):
            yield from _section("opt_out", opt_outs)
            yield _required("patient", layout.patient_column(opt_outs))

    def flat(self, sample: Sample) -> Lines:
        yield from _section("flat", sample)
        key = self._layout.encounter_column(sample)
        yield from _optional("key", key if key and key.risk == "key" else None)
        yield from _optional("patient", self._layout.patient_column(sample))
        yield "  columns:"
        for name, column in _flat_columns(sample).items():
            if column:
                yield f"    {_word(name)}: {{column: {_word(name)}, type: {_type(column)}}}"
            else:
                yield f"    {_word(name)}: {{one_hot: {_inline(sample.one_hot[name])}}}"
        yield from _left_out(sample)

    def _patient(self, sample: Sample) -> Lines:
        yield from _section("patient", sample)
        yield _required("key", self._layout.patient_column(sample))
        yield from self._coded("sex", sample, sample.find("sex"))
        for name in ("born", "died"):
            yield from _optional(name, sample.find(name, "date"))
        for name in ("birth_year", "anchor_age", "anchor_year", "merged_into"):
            yield from _optional(name, column) if (column := sample.find(name)) else ()
        yield from _left_out(sample)

    def _encounter(self, sample: Sample) -> Lines:
        yield from _section("encounter", sample)
        yield _required("key", self._layout.encounter_column(sample))
        yield _required("patient", self._layout.patient_column(sample))
        yield _required("admitted", sample.find("start", "date"))
        yield _required("discharged", sample.find("end", "date"))
        yield "  # Without `inpatient`, every encounter counts as a hospital stay."
        yield from self._coded("inpatient", sample, sample.find("inpatient"))
        yield from _optional("died", sample.find("fatal", "flag"))
        yield from self._coded("outcome", sample, sample.find("outcome"))
        yield "  # extra: {WARD: COLUMN}"
        yield from _left_out(sample)

    def _coded(self, name: str, sample: Sample, column: SampledColumn | None) -> Lines:
        if group := next((g for p, g in sample.one_hot.items() if looks_like(p, name)), None):
            levels = {flag: _guess(name, level) or "CHOOSE" for flag, level in group.items()}
            yield f"  {name}: {{one_hot: {_inline(levels)}}}"
            return
        if not column:
            yield from _optional(name, None)
            return
        yield from (f"  {name}:", f"    column: {_word(column.name)}")
        values = self._values[sample.name, column.name]
        choices = f"{', '.join(_CHOICES[name])} or missing"
        if rare := column.distinct - len(values):
            yield f"    # Codes not shown, lest they point to a few patients: {rare}."
            yield "    # `check` lists them in the problems file."
        guesses = {value: _guess(name, value) for value in values}
        yield f"    {'' if any(guesses.values()) else '# '}codes:  # each leads to {choices}"
        for value, guess in guesses.items():
            yield f"      {_word(value)}: {guess}" if guess else f"      # {_word(value)}: CHOOSE"


def _flat_columns(sample: Sample) -> dict[str, SampledColumn | None]:
    """The columns worth carrying, with None for a one-hot group."""
    group_of = {flag: name for name, flags in sample.one_hot.items() for flag in flags}
    return {
        group_of.get(column.name, column.name): None if column.name in group_of else column
        for column in sample.columns
        if column.risk not in ("direct identifier", "key") and column.type != "empty"
    }


def _flat_policy(columns: dict[str, SampledColumn | None]) -> dict[str, Any]:
    small = [name for name, column in columns.items() if column and 2 <= column.distinct <= 3]
    named = [name for name in small if looks_like(name, "target")]
    target = next(reversed(named or [name for name in small if name == [*columns][-1]]), None)
    quasi = [
        name
        for name, column in columns.items()
        if name != target and (column.risk if column else looks_like(name, "quasi"))
        if not column or column.type != "date"
    ]
    categorical = [name for name in quasi if not (c := columns[name]) or _type(c) == "text"]
    return _policy(quasi, categorical, target)


def _policy(quasi: list[str], categorical: list[str], target: str | None) -> dict[str, Any]:
    return {
        "method": "mondrian",
        "k": MIN_PATIENTS,
        "quasi_identifiers": quasi,
        "sensitive": [],
        "plain": [target] if target else [],
        "categorical": categorical,
        "target": target,
    }


def _type(column: SampledColumn) -> str:
    is_code = looks_like(column.name, "key") or looks_like(column.name, "place")
    return "text" if is_code and column.type == "integer" else column.type


def _guess(name: str, code: str) -> str | None:
    guesses = _GUESSES[name].items()
    return next((to for known, to in guesses if re.fullmatch(known, code.lower())), None)


def _section(name: str, sample: Sample) -> Lines:
    yield from ("", f"{name}:", f"  table: {_word(sample.name)}")


def _required(name: str, column: SampledColumn | None) -> str:
    return f"  {name}: {_word(column.name) if column else 'CHOOSE  # no column was recognized'}"


def _optional(name: str, column: SampledColumn | None) -> Lines:
    yield f"  {name}: {_word(column.name)}" if column else f"  # {name}: COLUMN"


def _left_out(sample: Sample) -> Lines:
    if direct := [_word(c.name) for c in sample.columns if c.risk == "direct identifier"]:
        yield f"  # Likely direct identifiers, not to be carried over: {', '.join(direct)}"


def _inline(pairs: dict[str, str]) -> str:
    return "{" + ", ".join(f"{_word(key)}: {_word(value)}" for key, value in pairs.items()) + "}"


def _word(text: str) -> str:
    is_plain = re.fullmatch(r"\w([\w ./-]*\w)?", text) and text != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
