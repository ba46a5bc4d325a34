"""Dealing classes into groups, the units of withdrawal, and ordering the released rows."""

from typing import NamedTuple

import numpy as np

from pipeline.anonymize.kernels.layout import Models
from pipeline.anonymize.keys import Codes, pair, sort_order, sort_with_order
from pipeline.anonymize.membership import Membership
from pipeline.anonymize.protection import protected

FINGERPRINT_BITS = 20


class Dealt(NamedTuple):
    source_rows: np.ndarray
    groups: np.ndarray


class _Deck(NamedTuple):
    """Rows in class order, each with its class and its patient's turn in that class's deal."""

    rows: np.ndarray
    classes: np.ndarray
    turns: np.ndarray
    content: Codes


def deal(members: Membership, content: Codes, models: Models, seed: int | None) -> Dealt:
    """Deal each class's patients round the most groups that still meet the policy.

    `content` ranks the rows by their sensitive and plain values. Dealing in that order gives every
    group its share of each value, and makes the released table independent of the source's order.
    """
    in_order = Codes(content.values[members.rows], content.bound)
    deck = _Deck(
        rows=members.rows,
        classes=np.repeat(_numbers(members.class_starts), members.rows_per_class),
        turns=np.repeat(_turns(members, in_order, seed), members.rows_per_member),
        content=in_order,
    )
    counts = members.patients_per_class // models.k
    if len(models.sensitive):
        counts = _most_protected_groups(deck, counts, models)
    return _deal_into(deck, counts)


def _numbers(things: np.ndarray) -> np.ndarray:
    return np.arange(len(things), dtype=np.int32)


def _turns(members: Membership, content: Codes, seed: int | None) -> np.ndarray:
    """Members take turns by their released values. Chance orders those that look alike."""
    classes = np.repeat(_numbers(members.class_starts), members.patients_per_class)
    lowest = Codes(np.minimum.reduceat(content.values, members.member_starts), content.bound)
    keys = pair(Codes(classes, len(members.class_starts)), lowest)
    if len(members.member_starts) < len(members.rows):
        keys = pair(keys, _fingerprints(members, content, 63 - keys.bound.bit_length()))
    shuffled = np.random.default_rng(seed).permutation(len(classes))
    order = shuffled[sort_order(Codes(keys.values[shuffled], keys.bound))]
    turns = np.empty_like(classes)
    turns[order] = _numbers(classes) - members.class_starts[classes]
    return turns


def _fingerprints(members: Membership, content: Codes, room: int) -> Codes:
    """A hash of each member's rows that ignores their order."""
    hashes = (content.values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    hashes ^= hashes >> np.uint64(29)
    hashes *= np.uint64(0xBF58476D1CE4E5B9)
    bits = min(room, FINGERPRINT_BITS)
    sums = np.add.reduceat(hashes, members.member_starts) >> np.uint64(64 - bits)
    return Codes(sums.view(np.int64), 1 << bits)


def _deal_into(deck: _Deck, counts: np.ndarray) -> Dealt:
    first_groups = np.cumsum(counts) - counts
    groups = first_groups[deck.classes] + deck.turns % counts[deck.classes]
    keys, order = sort_with_order(pair(Codes(groups, int(counts.sum())), deck.content))
    return Dealt(deck.rows[order].astype(np.int64), keys // deck.content.bound)


def _most_protected_groups(deck: _Deck, most: np.ndarray, models: Models) -> np.ndarray:
    """Bisect, for all classes at once, between one group and as many as k allows."""
    proven, attempt = np.ones_like(most), most
    while (unsettled := proven < most).any():
        chosen = unsettled[deck.classes]
        content = Codes(deck.content.values[chosen], deck.content.bound)
        deck = _Deck(deck.rows[chosen], deck.classes[chosen], deck.turns[chosen], content)
        counts = np.where(unsettled, attempt, 0)
        dealt = _deal_into(deck, counts)
        safe = protected(models, dealt.source_rows, np.bincount(dealt.groups))
        failed = np.zeros(len(most), bool)
        failed[np.repeat(_numbers(most), counts)[~safe]] = True
        proven = np.where(unsettled & ~failed, attempt, proven)
        most = np.where(failed, attempt - 1, most)
        attempt = (proven + most + 1) // 2
    return proven
