"""Nearest neighbours by brute force, in blocks, so that memory does not grow with the pairs."""

from typing import NamedTuple

import numpy as np
import torch

from pipeline.compute.device import best_device

# A block of scores that fits the processor's cache is several times quicker than a large one.
_BLOCK_SHAPE = {"cpu": (512, 2048), "cuda": (4096, 32768)}
# Scores by matrix product lose digits, so a few spare candidates are measured again exactly.
_SPARE_CANDIDATES = 2


class Neighbours(NamedTuple):
    """One row per query, one column per neighbour, the closest first."""

    distances: np.ndarray
    indices: np.ndarray


def nearest_neighbours(
    queries: np.ndarray, references: np.ndarray, count: int = 1, device: torch.device | None = None
) -> Neighbours:
    """The `count` references closest to each query, by Euclidean distance. Equal rows give 0."""
    if not 1 <= count <= len(references):
        raise ValueError(f"Cannot find {count} neighbours among {len(references)} rows.")
    device = device or best_device()
    query_rows, reference_rows = _BLOCK_SHAPE[device.type]
    centre = references.mean(axis=0, dtype=np.float64)
    blocks = [
        _centred(references[start : start + reference_rows], centre, device)
        for start in range(0, len(references), reference_rows)
    ]
    norms = [block.square().sum(dim=1) for block in blocks]
    distances = np.empty((len(queries), count))
    indices = np.empty((len(queries), count), dtype=np.int64)
    for start in range(0, len(queries), query_rows):
        rows = slice(start, start + query_rows)
        centred = _centred(queries[rows], centre, device)
        candidates = _candidates(centred, blocks, norms, count + _SPARE_CANDIDATES)
        exact = np.column_stack(
            [_distances_between(queries[rows], references[column]) for column in candidates.T]
        )
        closest = np.argsort(exact, axis=1, kind="stable")[:, :count]
        distances[rows] = np.take_along_axis(exact, closest, axis=1)
        indices[rows] = np.take_along_axis(candidates, closest, axis=1)
    return Neighbours(distances, indices)


def _distances_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    gaps = np.subtract(first, second, dtype=np.float64)
    return np.sqrt(np.einsum("rd,rd->r", gaps, gaps))


def _centred(rows: np.ndarray, centre: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy((rows - centre).astype(np.float32)).to(device)


def _candidates(
    queries: torch.Tensor, blocks: list[torch.Tensor], norms: list[torch.Tensor], count: int
) -> np.ndarray:
    """Indices of about the closest references. A query's own norm does not change their order."""
    scores, indices, offset = [], [], 0
    for block, norm in zip(blocks, norms, strict=True):
        best = torch.addmm(norm, queries, block.T, alpha=-2).topk(
            min(count, len(block)), largest=False, sorted=False
        )
        scores.append(best.values)
        indices.append(best.indices + offset)
        offset += len(block)
    chosen = torch.cat(scores, dim=1).topk(min(count, offset), largest=False).indices
    return torch.cat(indices, dim=1).gather(1, chosen).cpu().numpy()
