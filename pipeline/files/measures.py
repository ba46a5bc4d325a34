"""Recognizes text that a person would read as numbers or dates."""

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"[-+]?\d+([.,]\d+)*"
NUMBER_OR_DATE = rf"^({_NUMBER}|\d{{1,4}}[-/]\d{{1,2}}[-/]\d{{1,4}}([ T].*)?)$"
_WITH_UNIT = rf"^([$€£] ?{_NUMBER}|{_NUMBER}( ?[%€£$]| \pL[\pL/]*|[a-z]{{2,}}))$"
_FEW_CATEGORIES = 20
_VALUES_JUDGED = 1000


def are_unread_measures(distinct: pa.Array) -> bool:
    """As with units or two-digit years. Digits alone, as in 01234, are a code."""
    judged = distinct[:_VALUES_JUDGED]
    measured = pc.match_substring_regex(judged, f"{NUMBER_OR_DATE}|{_WITH_UNIT}")
    unread = pc.and_not(measured, pc.ascii_is_decimal(judged))
    return unread.true_count > max(len(judged) / 2, _FEW_CATEGORIES)
