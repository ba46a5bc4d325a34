"""Resolves chains of patient merges to one surviving key each."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any

from pipeline.errors import WardflowError

MAX_KEYS_PER_PATIENT = 200


def survivors(
    merges: Iterable[tuple[Any, Any]], on_record: Container[Any], place: str
) -> dict[Any, Any]:
    """Each merged-away key with its survivor.

    Keys linked in any direction are one patient, even in a cycle or a fork: taking one person for
    two would let a class hold fewer than k people. There, a key that is `on_record` survives.
    """
    linked = defaultdict(set)
    merged_away = set()
    for old, new in merges:
        linked[old].add(new)
        linked[new].add(old)
        merged_away.add(old)
    resolved: dict[Any, Any] = {}
    while linked:
        keys, pending = set(), {next(iter(linked))}
        while pending:
            keys |= pending
            pending = set().union(*(linked.pop(key) for key in pending)) - keys
        if len(keys) > MAX_KEYS_PER_PATIENT:
            raise WardflowError(
                f"{place}: {len(keys):,} patients merge into one. If a value such as 0 stands for "
                '"not merged", list it under `missing`.'
            )
        survivor = min(keys - merged_away or keys, key=lambda key: (key not in on_record, str(key)))
        resolved |= dict.fromkeys(keys - {survivor}, survivor)
    return resolved
