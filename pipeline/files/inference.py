"""Gives a column of text the type that all its cells have, if that loses nothing."""

import json
import logging

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.files import dates, numbers
from pipeline.files.measures import are_unread_measures
from pipeline.files.options import FileOptions

log = logging.getLogger(__name__)

# Missing only among numbers and dates. Among words, NA may be a category and "?" an answer.
NOT_AVAILABLE = ["na", "n/a", "nan", "null", "\\n", "?", "-", ".", "#n/a", "#null!", "#num!"]
NOT_AVAILABLE += ["#div/0!", "#value!", "#ref!", "#name?"]
_CODE = r"^0\d|^\+\d{7,}$"  # a postcode's leading zero, a telephone number's plus
_LARGEST_EXACT = 2**53
_GLANCE = 100  # a failing cast is slow, so it is tried on a few cells first
_OFFSET = r"(:[\d.]+) ?(Z|[+-]\d\d(:?\d\d)?)$"
_IN_UTC = r"(Z|\+00(:?00)?)$"
_TIMES = [pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")]


def infer(text: pa.ChunkedArray, options: FileOptions, place: str) -> pa.ChunkedArray:
    if text.null_count == len(text):
        return text
    if (typed := _as_plain_numbers(text, options)) is not None:
        return typed
    encoded = text.dictionary_encode()
    # Each distinct value is looked at once. The chunks share one dictionary.
    values = encoded.chunks[-1].dictionary
    values = pc.if_else(pc.is_in(pc.ascii_lower(values), pa.array(NOT_AVAILABLE)), None, values)
    if values.null_count < len(values):
        for convert in (_as_numbers, _as_booleans, _as_times, _as_lists):
            if (typed := convert(values, options, place)) is not None:
                return pa.chunked_array([typed.take(chunk.indices) for chunk in encoded.chunks])
    words = values[:_GLANCE].filter(pc.invert(numbers.is_number(values[:_GLANCE])))
    if are_unread_measures(words):
        log.warning("%s is read as text, because of units or dates that cannot be read.", place)
    return text


def _as_plain_numbers(text: pa.ChunkedArray, options: FileOptions) -> pa.ChunkedArray | None:
    """The quick way, for numbers as programs write them. Anything doubtful takes the long way."""
    first = text[:_GLANCE]
    may_be_thousands = options.decimal == "," or options.delimiter == ";"
    for kind in (pa.int64(),) if may_be_thousands else (pa.int64(), pa.float64()):
        if _cast(first, kind) is not None and (typed := _cast(text, kind)) is not None:
            break
    else:
        return None
    # Leading zeros and signs sort before "1".
    long = text.filter(pc.and_(pc.less(text, "1"), pc.greater(pc.binary_length(text), 1)))
    if pc.any(pc.match_substring_regex(long, _CODE + "|[xX]")).as_py():
        return None
    if kind == pa.float64():
        is_exact = pc.all(pc.less(pc.abs(typed), float(_LARGEST_EXACT))).as_py()
        if not is_exact or pc.all(pc.equal(typed, pc.floor(typed))).as_py():
            return None
    return typed


def _as_numbers(values: pa.Array, options: FileOptions, place: str) -> pa.Array | None:
    if pc.string_is_ascii(values).false_count:
        values = pc.utf8_normalize(values, "NFKC")  # full-width digits
    if pc.match_substring_regex(values, _CODE).true_count:
        return None
    numeric = numbers.is_number(values)
    if numeric.false_count:
        if numeric.false_count <= 3 and numeric.false_count < numeric.true_count:
            log.warning("%s is read as text, because a few cells are not numbers.", place)
        return None
    plain = numbers.plain_numbers(values, numbers.decimal_mark(values, options, place))
    if plain.null_count > values.null_count:
        log.warning("%s is read as text, because it mixes decimal marks.", place)
        return None
    whole = pc.replace_substring_regex(plain, r"(\d)\.0*$", r"\1")
    if pc.match_substring_regex(whole, r"^-?\d+$").false_count == 0:
        return _cast(whole, pa.int64())
    reals = plain.cast(pa.float64())
    huge = pc.greater_equal(pc.abs(reals), float(_LARGEST_EXACT))
    if pc.and_(huge, pc.match_substring_regex(plain, r"^-?\d+$")).true_count:
        return None
    if huge.true_count == 0 and (integers := _cast(reals, pa.int64())) is not None:
        return integers
    return reals


def _as_booleans(values: pa.Array, options: FileOptions, place: str) -> pa.Array | None:
    return _cast(values, pa.bool_()) if _all_match(values, "(?i)^(true|false)$") else None


def _as_times(values: pa.Array, options: FileOptions, place: str) -> pa.Array | None:
    if not _all_match(values, r"^\w+[-/. ]\w+[-/., ]+\d+"):
        return None
    either_way = pc.coalesce(dates.iso_dates(values, "dmy"), dates.iso_dates(values, "mdy"))
    if either_way.null_count > values.null_count:
        return None
    iso = dates.iso_dates(values, dates.date_order(values, options, place))
    if iso.null_count > values.null_count:
        return None
    if not _all_match(iso, _IN_UTC):
        # The clock as written: moved to UTC, a late admission would fall on the next day.
        iso = pc.replace_substring_regex(iso, _OFFSET, r"\1")
    return next((typed for kind in _TIMES if (typed := _cast(iso, kind)) is not None), None)


def _as_lists(values: pa.Array, options: FileOptions, place: str) -> pa.Array | None:
    if not _all_match(values, r"(?s)^\[.*\]$"):
        return None
    try:
        lists = [cell and json.loads(cell) for cell in values.to_pylist()]
        typed = pa.array(lists)
    except (ValueError, TypeError, OverflowError, RecursionError):
        return None
    # [20, 30] is more likely an age band than a list.
    is_text = typed.type.value_type in (pa.string(), pa.null())
    return typed.cast(pa.list_(pa.string())) if is_text else None


def _all_match(values: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(values, pattern).false_count


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array | None:
    try:
        return values.cast(kind)
    except pa.ArrowInvalid:
        return None
