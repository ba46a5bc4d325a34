"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5 and 1 234,5."""

import math
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.files.options import FileOptions, setting

_SPACES = " \xa0\u202f'’"


def _pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return rf"(?i)^[-+−]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}


def is_number(text: pa.Array) -> pa.Array:
    return pc.match_substring_regex(text, "|".join(_NUMBER.values()))


def decimal_mark(text: pa.Array, options: FileOptions, place: str) -> str:
    """The mark under which most of a column reads as numbers. 1,234 alone does not tell."""
    if options.decimal:
        return options.decimal
    point, comma = (pc.match_substring_regex(text, pattern) for pattern in _NUMBER.values())
    only_point, only_comma = pc.and_not(point, comma), pc.and_not(comma, point)
    if only_point.true_count or only_comma.true_count:
        return "." if only_point.true_count >= only_comma.true_count else ","
    # Where semicolons separate cells, a point may well separate thousands.
    doubtful = "[.,]" if options.delimiter == ";" else ","
    if pc.match_substring_regex(text.filter(point), doubtful).true_count:
        raise WardflowError(
            f"{place}: numbers written like 1,234 or 1.234 may be decimals or thousands. "
            f"Give the decimal mark with {setting('decimal')}."
        )
    return "."


def plain_numbers(text: pa.Array, mark: str) -> pa.Array:
    """The numbers spelled as a program would, still as text. Anything else becomes null."""
    text = pc.if_else(pc.match_substring_regex(text, _NUMBER[mark]), text, None)
    thousands = "," if mark == "." else "."
    text = pc.replace_substring_regex(text, rf"^\+|[{thousands}{_SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")


def written(number: float | Decimal, options: FileOptions) -> str:
    """A true number among text, with the mark that the text will be read by."""
    if options.decimal != ",":
        return str(number)
    is_whole = math.isfinite(number) and number == int(number)
    return str(int(number)) if is_whole else str(number).replace(".", ",")
