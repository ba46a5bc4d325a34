"""Repeatable randomness that leaves the caller's own random state alone."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Seed PyTorch for the length of the block; from the system's entropy if `seed` is None."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(int(np.random.default_rng(seed).integers(2**63)))
        yield
