"""Hierarchies of categories: ARX's CSV files, and the prefixes of codes."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pipeline.anonymize.policy import MAX_CATEGORIES, MondrianPolicy
from pipeline.errors import WardflowError
from pipeline.files.lines import read_lines

ROOT = "*"
MAX_LEVELS = 32

# Each value's nodes, from the root down to the value itself.
Hierarchy = dict[str, tuple[str, ...]]


def read_hierarchies(policy: MondrianPolicy) -> dict[str, Hierarchy]:
    return {name: read_hierarchy(path) for name, path in policy.hierarchies.items()}


def read_hierarchy(path: str | Path) -> Hierarchy:
    """Read lines of the form `value;parent;...;root`, without a header."""
    hierarchy: Hierarchy = {}
    for number, cells in enumerate(read_lines(Path(path), "hierarchy"), 1):
        upwards = list(filter(None, cells))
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
        if len(hierarchy) > MAX_CATEGORIES:
            break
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


def without_lone_nodes(hierarchy: Hierarchy) -> Hierarchy:
    """A node above one value is never a class's lowest, and long codes have millions of them."""
    values_under = Counter(node for path in hierarchy.values() for node in path[1:-1])
    return {
        value: (ROOT, *(node for node in path[1:-1] if values_under[node] > 1), value)
        for value, path in hierarchy.items()
    }
