"""Hierarchies of categories: ARX's CSV files, and the prefixes of codes."""

import csv
from collections.abc import Iterable
from pathlib import Path

from pipeline.anonymize.policy import MAX_CATEGORIES, MondrianPolicy
from pipeline.errors import WardflowError

ROOT = "*"
MAX_LEVELS = 32
MAX_FILE_BYTES = 50_000_000

# Each value's nodes, from the root down to the value itself.
Hierarchy = dict[str, tuple[str, ...]]


def read_hierarchies(policy: MondrianPolicy) -> dict[str, Hierarchy]:
    return {name: read_hierarchy(path) for name, path in policy.hierarchies.items()}


def read_hierarchy(path: str | Path) -> Hierarchy:
    """Read lines of the form `value;parent;...;root`, without a header."""
    hierarchy: Hierarchy = {}
    for number, cells in enumerate(_read_lines(Path(path)), 1):
        upwards = [cell.strip() for cell in cells if cell.strip()]
        if not upwards:
            continue
        if not 2 <= len(upwards) <= MAX_LEVELS:
            raise WardflowError(
                f"{path}: line {number}: a line names a value and then its ancestors, "
                f"2 to {MAX_LEVELS} cells separated by semicolons, as in value;parent;*"
            )
        nodes = tuple(reversed(upwards))
        if hierarchy.setdefault(upwards[0], nodes) != nodes:
            raise WardflowError(
                f"{path}: line {number}: an earlier line gives this value other ancestors. "
                "Remove one of the two."
            )
    if not 0 < len(hierarchy) <= MAX_CATEGORIES:
        raise WardflowError(f"{path}: a hierarchy holds 1 to {MAX_CATEGORIES:,} values.")
    if {nodes[0] for nodes in hierarchy.values()} != {ROOT}:
        # Missing values join the others at the root, so the root must claim nothing.
        return {value: (ROOT, *nodes) for value, nodes in hierarchy.items()}
    return hierarchy


def prefix_hierarchy(codes: Iterable[str]) -> Hierarchy:
    """I21.4 lies under I21.*, I21*, I2*, I* and *. A code lies under its own text, too."""
    return {
        code: (*(code[:length] + ROOT for length in range(min(len(code) + 1, MAX_LEVELS))), code)
        for code in codes
    }


def _read_lines(path: Path) -> list[list[str]]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise WardflowError(f"{path}: a hierarchy file is at most {MAX_FILE_BYTES:,} bytes.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter=";"))
    except OSError as error:
        raise WardflowError(f"{path}: cannot read this hierarchy ({error.strerror}).") from None
    except (UnicodeDecodeError, csv.Error):
        raise WardflowError(f"{path}: save this hierarchy as CSV in UTF-8.") from None
