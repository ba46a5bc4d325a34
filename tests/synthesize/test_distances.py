import numpy as np
import pytest
from scipy.spatial import KDTree

from pipeline.compute.distances import nearest_neighbours


def test_neighbours_agree_with_a_tree_across_blocks():
    random = np.random.default_rng(0)
    queries, references = random.normal(1e4, 1, (700, 5)), random.normal(1e4, 1, (4099, 5))

    found = nearest_neighbours(queries, references, count=3)

    distances, indices = KDTree(references).query(queries, k=3)
    assert np.array_equal(found.indices, indices)
    assert np.allclose(found.distances, distances)


def test_an_equal_row_is_at_distance_zero():
    rows = np.random.default_rng(0).normal(0, 100, (50, 30))

    assert not nearest_neighbours(rows, rows).distances.any()


def test_more_neighbours_than_rows_is_an_error():
    with pytest.raises(ValueError, match="3 neighbours among 2 rows"):
        nearest_neighbours(np.zeros((1, 1)), np.zeros((2, 1)), count=3)
