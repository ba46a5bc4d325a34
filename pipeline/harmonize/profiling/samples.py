"""The first rows of a table, with what can be told about each column from them."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.files import FileOptions
from pipeline.files.inference import infer
from pipeline.files.table_file import tidy
from pipeline.harmonize.fields import TRUE
from pipeline.harmonize.profiling.names import looks_like

SAMPLE_ROWS = 200_000
_PERSONAL = (
    r"^[^@ ]+@[^@ ]+\.\w+$|^\d{3}-\d\d-\d{4}$|^\+\d[\d ()-]{8,}$|^\(?\d{3}\)?[ -]\d{3}-\d{4}$"
)
_FEW_VALUES = 50


@dataclass(frozen=True, eq=False)
class SampledColumn:
    name: str
    text: pa.Array
    type: str
    distinct: int
    ambiguity: str | None

    @property
    def is_unique(self) -> bool:
        """Nearly, since real keys have a few repeats."""
        return self.distinct >= 0.9 * len(self.text) > 0

    @property
    def has_few_values(self) -> bool:
        return self.distinct <= _FEW_VALUES

    @property
    def risk(self) -> str | None:
        if looks_like(self.name, "direct") or self.share(_PERSONAL) > 0.5:
            return "direct identifier"
        if self.type == "date":
            return "quasi-identifier"
        if any(looks_like(self.name, kind) for kind in ("patient", "encounter", "id")):
            return "key"
        if looks_like(self.name, "key") and not self.has_few_values:
            return "key"
        filled = len(self.text) - self.text.null_count
        if self.type in ("text", "integer") and self.distinct >= 0.98 * filled > _FEW_VALUES:
            return "direct identifier"
        is_quasi = looks_like(self.name, "place") or looks_like(self.name, "quasi")
        return "quasi-identifier" if is_quasi else None

    def share(self, pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(self.text[:1000], pattern)).as_py() or 0


class Sample:
    def __init__(self, name: str, rows: pa.Table, conventions: FileOptions) -> None:
        self.name, self.rows = name, len(rows)
        self.columns = [
            _examine(column, values, conventions)
            for column, values in zip(rows.column_names, rows.columns, strict=True)
            if not pa.types.is_nested(values.type) and not pa.types.is_binary(values.type)
        ]
        self.is_in_utc = any(getattr(kind, "tz", None) for kind in rows.schema.types) or any(
            column.type == "date" and column.share("Z$") > 0.5 for column in self.columns
        )
        self.one_hot = _one_hot_groups(self.columns)

    def find(self, kind: str, *types: str) -> SampledColumn | None:
        """The first column with a name of that kind and, if any are given, one of the types."""
        named = (column for column in self.columns if looks_like(column.name, kind))
        return next((column for column in named if not types or column.type in types), None)


def _examine(name: str, values: pa.ChunkedArray, conventions: FileOptions) -> SampledColumn:
    text = tidy(values.cast(pa.string()).combine_chunks())
    distinct, ambiguity = pc.count_distinct(text).as_py(), None
    try:
        if values.type == pa.string():
            values = infer(pa.chunked_array([text]), conventions, f'column "{name}"')
        kind = _type_name(values) if distinct else "empty"
    except WardflowError as error:
        ambiguity = str(error)
        kind = "date" if "date_order" in ambiguity else "number"
    return SampledColumn(name, text, kind, distinct, ambiguity)


def _type_name(values: pa.ChunkedArray) -> str:
    if pa.types.is_integer(values.type):
        return "flag" if set(pc.min_max(values).as_py().values()) <= {0, 1} else "integer"
    if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
        return "date"
    return {pa.bool_(): "flag", pa.float64(): "number"}.get(values.type, "text")


def _one_hot_groups(columns: list[SampledColumn]) -> dict[str, dict[str, str]]:
    """Flags that share a prefix and are hardly ever set together, each with its level."""
    by_prefix = defaultdict(list)
    for column in columns:
        for end, letter in enumerate(column.name if column.type == "flag" else ""):
            if end and letter in "_=.:":
                by_prefix[column.name[:end]].append(column)
    groups, taken = {}, set[str]()
    for prefix in sorted(by_prefix, key=len):
        flags = [flag for flag in by_prefix[prefix] if flag.name not in taken]
        if len(flags) > 1 and np.mean(sum(map(_is_set, flags)) > 1) <= 0.01:
            groups[prefix] = {flag.name: flag.name[len(prefix) + 1 :] for flag in flags}
            taken |= groups[prefix].keys()
    return groups


def _is_set(flag: SampledColumn) -> np.ndarray:
    spellings = pa.array([*TRUE, "1.0"])
    return pc.is_in(pc.ascii_lower(flag.text), spellings).to_numpy(zero_copy_only=False)
