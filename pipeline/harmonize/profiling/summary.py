"""What may be shown about a table: no value that fewer than 11 patients hold."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from pipeline.harmonize.profiling.names import looks_like
from pipeline.harmonize.profiling.samples import SAMPLE_ROWS, Sample, SampledColumn

MIN_PATIENTS = 11
_VALUES_IN_A_LINE = 8


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: str
    missing: int
    distinct: int
    risk: str | None
    values: list[str]
    ambiguity: str | None


@dataclass(frozen=True)
class TableSummary:
    name: str
    rows: int
    knows_patients: bool
    columns: list[ColumnSummary]
    one_hot: dict[str, dict[str, str]]

    def lines(self) -> Iterator[str]:
        yield f"{self.name}: {'the first ' * (self.rows == SAMPLE_ROWS)}{self.rows:,} rows"
        if not self.knows_patients:
            yield "  No values are shown, since its patients are unknown. Name them with --patient."
        width = max((len(column.name) for column in self.columns), default=0)
        for column in self.columns:
            shown = column.values[:_VALUES_IN_A_LINE]
            values = ", ".join(map(repr, shown)) + ", ..." * (0 < len(shown) < column.distinct)
            facts = f"{column.distinct:>7,} distinct {column.missing:>7,} missing"
            notes = "  ".join(filter(None, [column.risk and f"[{column.risk}]", values]))
            yield f"  {column.name:<{width}}  {column.type:<7} {facts}  {notes}".rstrip()
        yield from (f"  {column.ambiguity}" for column in self.columns if column.ambiguity)
        for name, flags in self.one_hot.items():
            yield f"  One-hot group {name}: {', '.join(flags)}"


def summarize(sample: Sample, patients: list[pa.Array]) -> TableSummary:
    columns = [
        ColumnSummary(
            column.name,
            column.type,
            column.text.null_count,
            column.distinct,
            column.risk,
            _common_values(column, patients),
            column.ambiguity,
        )
        for column in sample.columns
    ]
    return TableSummary(sample.name, sample.rows, bool(patients), columns, sample.one_hot)


def _common_values(column: SampledColumn, patients: list[pa.Array]) -> list[str]:
    """Codes only: names, keys, dates and places are not shown however common they are."""
    is_private = column.risk in ("direct identifier", "key") or column.type == "date"
    if not patients or is_private or looks_like(column.name, "place") or not column.has_few_values:
        return []
    candidates = {f"by{number}": keys for number, keys in enumerate(patients)}
    holders = (
        pa.table({"value": column.text, **candidates})
        .group_by("value")
        .aggregate([(name, "count_distinct") for name in candidates])
    )
    fewest = {row.pop("value"): min(row.values()) for row in holders.to_pylist()}
    common = [value for value, count in fewest.items() if value and count >= MIN_PATIENTS]
    return sorted(common, key=lambda value: (-fewest[value], value))
