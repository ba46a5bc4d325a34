"""Where tensors live."""

import torch


def best_device() -> torch.device:
    """The GPU if there is one. An empty CUDA_VISIBLE_DEVICES keeps the work on the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
