"""Where tensors live, and how many threads work on them."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_FEWEST_WEIGHTS_WORTH_THREADS = 100_000


def best_device() -> torch.device:
    """The GPU if there is one. An empty CUDA_VISIBLE_DEVICES keeps the work on the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def threads_for(network: torch.nn.Module) -> Iterator[None]:
    """One thread for a small network, whose threads would mostly wait for each other."""
    usual = torch.get_num_threads()
    if sum(weights.numel() for weights in network.parameters()) < _FEWEST_WEIGHTS_WORTH_THREADS:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)
