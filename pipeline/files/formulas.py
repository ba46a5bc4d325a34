"""Keeps spreadsheets from running text as a formula, in a way that reading undoes."""

import re

import pyarrow as pa
import pyarrow.compute as pc

# Text that already starts with apostrophes gets one more, so that every escape is reversible.
_RISKY = r"'*\s*[=+\-@]"


def defuse(text: pa.Array) -> pa.Array:
    return _replace(text, f"^({_RISKY})", r"'\1")


def restore(text: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return _replace(text, f"^'({_RISKY})", r"\1")


def restore_name(name: str) -> str:
    return re.sub(f"^'({_RISKY})", r"\1", name)


def _replace(text: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(text, pattern, replacement, max_replacements=1)
