"""Dates as people write them: 31/01/2024, 1/31/2024, 31.01.2024, 2024/01/31 and 31 Jan 2024."""

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.files.options import FileOptions, setting

_TIME = r"(?P<time>(?:[ T:,].*)?)$"
_TWELVE_HOURS = r"^[ T:,]+(?P<hour>\d\d)(?P<rest>:[\d:.]+) ?(?P<half>[ap])m$"
_GREEK_HALVES = {r"π\.?μ\.?$": "am", r"μ\.?μ\.?$": "pm"}
_YEAR_FIRST = r"^(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)"
_YEAR_LAST = {
    "dmy": r"^(?P<d>\d\d?)[-/.](?P<m>\d\d?)[-/.](?P<y>\d{4})",
    "mdy": r"^(?P<m>\d\d?)[-/.](?P<d>\d\d?)[-/.](?P<y>\d{4})",
}
_MONTH_NAMED = [
    r"^(?P<d>\d\d?)[-/. ]*(?P<m>[A-Za-z]{3})[a-z]*[-/., ]*(?P<y>\d{4})",
    r"^(?P<m>[A-Za-z]{3})[a-z]*[. ]+(?P<d>\d\d?)[, ]+(?P<y>\d{4})",
]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_SPELLINGS = [*_MONTHS, *map(str, range(1, 13)), *(f"{m:02}" for m in range(1, 13))]
_MONTH_NUMBERS = _MONTH_SPELLINGS[-12:] * 3


def date_order(text: pa.Array, options: FileOptions, place: str) -> str:
    """Whether day or month comes first, as shown by dates that can be read only one way."""
    if options.date_order:
        return options.date_order
    readings = {order: _rewrite(text, pattern) for order, pattern in _YEAR_LAST.items()}
    if readings["dmy"].equals(readings["mdy"]):
        return "dmy"
    possible = [
        order
        for order, other in (("dmy", "mdy"), ("mdy", "dmy"))
        if not pc.and_(readings[order].is_null(), readings[other].is_valid()).true_count
    ]
    if len(possible) != 1:
        raise WardflowError(
            f"{place}: the dates do not show whether the day or the month comes first. "
            f"Say dmy or mdy with {setting('date_order')}."
        )
    return possible[0]


def iso_dates(text: pa.Array, order: str) -> pa.Array:
    """The dates as YYYY-MM-DD text, each followed by its time. Anything else becomes null."""
    patterns = [_YEAR_FIRST, _YEAR_LAST[order], *_MONTH_NAMED]
    dates = pa.nulls(len(text), pa.string())
    for pattern in patterns:
        if dates.null_count > text.null_count:
            dates = pc.coalesce(dates, _rewrite(text, pattern))
    return dates


def _rewrite(text: pa.Array, pattern: str) -> pa.Array:
    parts = pc.extract_regex(text, pattern + _TIME)
    year, month, day, time = (pc.struct_field(parts, name) for name in ("y", "m", "d", "time"))
    month = pc.take(_MONTH_NUMBERS, pc.index_in(pc.utf8_lower(month), pa.array(_MONTH_SPELLINGS)))
    date = pc.binary_join_element_wise(year, month, pc.utf8_lpad(day, 2, "0"), "-")
    time = pc.replace_substring_regex(time, r"^[ T:,]+(\d:)", r" 0\1")
    return pc.binary_join_element_wise(date, _on_24_hour_clock(time), "")


def _on_24_hour_clock(time: pa.Array) -> pa.Array:
    halved = pc.utf8_lower(time)
    for greek, latin in _GREEK_HALVES.items():
        halved = pc.replace_substring_regex(halved, greek, latin)
    parts = pc.extract_regex(halved, _TWELVE_HOURS)
    if parts.null_count == len(parts):
        return time
    hour, rest, half = (pc.struct_field(parts, name) for name in ("hour", "rest", "half"))
    hour = pc.if_else(pc.equal(hour, "12"), 0, hour.cast(pa.int64()))
    hour = pc.add(hour, pc.if_else(pc.equal(half, "p"), 12, 0)).cast(pa.string())
    return pc.coalesce(pc.binary_join_element_wise(" ", pc.utf8_lpad(hour, 2, "0"), rest, ""), time)
