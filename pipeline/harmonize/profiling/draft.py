"""Writes a first mapping and policy. Whatever could not be guessed is left for `check` to find."""

import json
import re
from collections.abc import Iterator

from pipeline.documents import yaml_word
from pipeline.files import FileOptions
from pipeline.harmonize.entities import OUTCOMES, SEXES
from pipeline.harmonize.fields import folded
from pipeline.harmonize.profiling.layout import Layout
from pipeline.harmonize.profiling.names import looks_like
from pipeline.harmonize.profiling.policy import STAY_COLUMNS, PolicyDraft, draft_policy
from pipeline.harmonize.profiling.samples import Sample, SampledColumn
from pipeline.harmonize.profiling.summary import TableSummary

Lines = Iterator[str]
_CHOICES = {"sex": SEXES, "outcome": OUTCOMES, "inpatient": ("yes", "no")}
_GUESSES = {
    "sex": {
        "f|female|woman|θ|θηλυ|γυναικα|8532": "Female",
        "m|male|man|αρρεν|αν[δτ]ρασ|8507": "Male",
    },
    "inpatient": {
        "i|ip|imp|inpatient|9201|262|εσωτερικ.*": "yes",
        "o|op|e|amb|ambulatory|outpatient|emer|emergency|wellness|urgentcare": "no",
        "virtual|home|hospice|snf|εξωτερικ.*|τεπ": "no",
    },
    "outcome": {
        "heal.*|cured|ιαση": "Healing",
        "improve.*|βελτιωση": "Improvement",
        "unchanged|no change|αμεταβλητη|στασιμη": "No change",
        "worse.*|deteriorat.*|επιδεινωση": "Deterioration",
    },
}


def write(
    layout: Layout, summaries: list[TableSummary], files: FileOptions
) -> tuple[str, PolicyDraft]:
    draft = _Draft(layout, summaries)
    if layout.encounters:
        body, types = list(draft.stays(layout.encounters)), STAY_COLUMNS
    else:
        widest = max(layout.samples, key=lambda sample: len(sample.columns))
        body, types = list(draft.flat(widest)), _flat_types(widest)
    heading = [
        "# A draft, guessed from names and types. Correct it, then run `wardflow check`.",
        "# The language is described in docs/mapping.md.",
        "format: 1",
    ]
    if settings := files.model_dump(exclude_unset=True):
        heading.append(f"files: {json.dumps(settings, ensure_ascii=False)}")
    in_utc = any(sample.is_in_utc for sample in layout.samples)
    heading += [
        f"# timezone: Europe/Athens  # {'needed, as' if in_utc else 'if'} times are in UTC",
        "# closed: true  # if this is a finished extract, which gets no new rows",
        '# missing: ["?"]  # markers of no value',
    ]
    return "\n".join([*heading, *body, ""]), draft_policy(types)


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
            yield f"  system: {_system(code)}  # icd9, icd10, other, or a column with codes"
        if merges := layout.table("merges"):
            yield from _section("merge", merges)
            yield from (
                _required(name, merges.find(name, "text", "integer")) for name in ("old", "new")
            )
        if opt_outs := layout.table("opt-outs"):
            yield from _section("opt_out", opt_outs)
            yield _required("patient", layout.patient_column(opt_outs))

    def flat(self, sample: Sample) -> Lines:
        yield from _section("flat", sample)
        key = self._layout.encounter_column(sample)
        yield from _optional("key", key if key and key.risk == "key" else None)
        yield from _optional("patient", self._layout.patient_column(sample))
        yield "  columns:"
        for name, kind in _flat_types(sample).items():
            if flags := sample.one_hot.get(name):
                yield f"    {yaml_word(name)}: {{one_hot: {_inline(flags)}}}"
            else:
                yield f"    {yaml_word(name)}: {{column: {yaml_word(name)}, type: {kind}}}"
        yield from _left_out(sample)

    def _patient(self, sample: Sample) -> Lines:
        yield from _section("patient", sample)
        yield _required("key", self._layout.patient_column(sample))
        yield from self._coded("sex", sample, sample.find("sex"))
        for name in ("born", "died"):
            yield from _optional(name, sample.find(name, "date", "empty"))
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
        yield "  # exclude: {cancelled: COLUMN}"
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
        yield from (f"  {name}:", f"    column: {yaml_word(column.name)}")
        values = self._values[sample.name, column.name]
        choices = f"{', '.join(_CHOICES[name])} or missing"
        if rare := column.distinct - len(values):
            yield f"    # Codes not shown, lest they point to a few patients: {rare}."
            yield "    # `harmonize` and `check` list them in the problems file."
        guesses = {value: _guess(name, value) for value in values}
        yield f"    {'' if any(guesses.values()) else '# '}codes:  # each leads to {choices}"
        for value, guess in guesses.items():
            yield (
                f"      {yaml_word(value)}: {guess}"
                if guess
                else f"      # {yaml_word(value)}: CHOOSE"
            )


def _flat_types(sample: Sample) -> dict[str, str]:
    """The columns worth carrying, in which a one-hot group is one."""
    group_of = {flag: name for name, flags in sample.one_hot.items() for flag in flags}
    return {
        group_of.get(column.name, column.name): "text" if column.name in group_of else _type(column)
        for column in sample.columns
        if column.risk not in ("direct identifier", "key") and column.type != "empty"
    }


def _system(code: SampledColumn | None) -> str:
    shapes = {"icd10": r"^[A-Za-z]\d\w", "icd9": r"^([EV]?\d{2,3}\.?\d{0,2})$"}
    shares = {system: code.share(shape) if code else 0 for system, shape in shapes.items()}
    return max(shares, key=shares.__getitem__) if max(shares.values()) > 0.5 else "other"


def _type(column: SampledColumn) -> str:
    is_code = looks_like(column.name, "key") or looks_like(column.name, "place")
    return "text" if is_code and column.type == "integer" else column.type


def _guess(name: str, code: str) -> str | None:
    guesses = _GUESSES[name].items()
    return next((to for known, to in guesses if re.fullmatch(known, folded(code))), None)


def _section(name: str, sample: Sample) -> Lines:
    yield from ("", f"{name}:", f"  table: {yaml_word(sample.name)}")


def _required(name: str, column: SampledColumn | None) -> str:
    return f"  {name}: {yaml_word(column.name) if column else 'CHOOSE  # no column was recognized'}"


def _optional(name: str, column: SampledColumn | None) -> Lines:
    yield f"  {name}: {yaml_word(column.name)}" if column else f"  # {name}: COLUMN"


def _left_out(sample: Sample) -> Lines:
    if direct := [yaml_word(c.name) for c in sample.columns if c.risk == "direct identifier"]:
        yield f"  # Likely direct identifiers, not to be carried over: {', '.join(direct)}"


def _inline(pairs: dict[str, str]) -> str:
    return (
        "{"
        + ", ".join(f"{yaml_word(key)}: {yaml_word(value)}" for key, value in pairs.items())
        + "}"
    )
