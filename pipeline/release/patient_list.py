"""Reads a list of patient keys, for opt-outs and erasure."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import WardflowError
from pipeline.release.hashes import Hashes, is_in
from pipeline.release.key import Key

_SEVERAL_FIELDS = re.compile(r"[,;\t]")
# Quotes, the = of a formula that keeps leading zeros, empty cells, and what cannot be seen.
_AROUND_A_KEY = "\"'=,; \t\xa0\u200b\u200e\u200f\ufeff"
_ROUNDED_BY_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def read_patient_list(path: Path) -> pa.Array:
    """One key a line. No line is taken for a header, since that could skip a patient."""
    try:
        text = path.read_text(encoding="utf-8")
        if "\0" in text:  # UTF-16 without its mark
            raise UnicodeError
    except UnicodeError:
        raise WardflowError(
            f"{path} is not UTF-8 text. Save it as UTF-8, with one patient key a line."
        ) from None
    keys = [line.strip(_AROUND_A_KEY) for line in text.splitlines()]
    for number, key in enumerate(keys, start=1):
        if _ROUNDED_BY_SPREADSHEET.fullmatch(key):
            raise WardflowError(
                f"{path}:{number}: a spreadsheet has rounded this key into scientific notation. "
                "Export the list again with the column formatted as text."
            )
        if _SEVERAL_FIELDS.search(key):
            raise WardflowError(
                f"{path}:{number}: this line has several fields. Keep one patient key a line."
            )
    return pa.array(list(dict.fromkeys(filter(None, keys))), pa.string())


def words_of(keys: pa.Array) -> pa.ListArray:
    """The parts of each entry that has several: one key with spaces, or a key and a note."""
    words = pc.split_pattern_regex(keys, r"[\s\p{Z}|#:()]+")
    return pc.if_else(pc.greater(words.value_lengths(), 1), words, pa.scalar([], words.type))


def refuse_annotated(keys: pa.Array, key: Key, known: Callable[[], Hashes], name: str) -> None:
    """An entry that is nobody's key, but holds somebody's, would silently protect nobody."""
    words = words_of(keys)
    parts = words.flatten()
    if not len(parts):
        return
    patients = known()
    entries = words.value_parent_indices().to_numpy()[is_in(key.patients(parts), patients)]
    if count := (~is_in(key.patients(keys.take(np.unique(entries))), patients)).sum():
        raise WardflowError(
            f"{name}: {count:,} of its lines hold a patient's key beside other text. "
            "Keep one key on each line, and nothing else."
        )
