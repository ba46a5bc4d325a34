"""Maximum mean discrepancy with a Gaussian kernel (Gretton and others 2012), in blocks."""

import numpy as np
import torch

from pipeline.compute.device import best_device

_BLOCK_ROWS = 1_024


def bandwidth(points: np.ndarray) -> float:
    """The median distance between unequal rows, from about a thousand of them."""
    distances = torch.pdist(torch.from_numpy(points[:: max(1, len(points) // _BLOCK_ROWS)]))
    return float(distances[distances > 0].median()) if distances.any() else 1.0


def mmd(first: np.ndarray, second: np.ndarray, sigma: float) -> float:
    """The unbiased estimate of the squared MMD. Like samples give about 0, on either side."""
    centre, device = first.mean(axis=0), best_device()
    x, y = (torch.from_numpy((rows - centre) / sigma).to(device) for rows in (first, second))
    within = sum((_kernel_sum(z, z) - len(z)) / (len(z) * (len(z) - 1)) for z in (x, y))
    return within - 2 * _kernel_sum(x, y) / (len(x) * len(y))


def _kernel_sum(first: torch.Tensor, second: torch.Tensor) -> float:
    return sum(
        float(torch.cdist(a, b).square_().mul_(-0.5).exp_().sum(dtype=torch.float64))
        for a in first.split(_BLOCK_ROWS)
        for b in second.split(_BLOCK_ROWS)
    )
