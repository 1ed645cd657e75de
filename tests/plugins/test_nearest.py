import numpy as np
import pytest

from msop_rag.index import Index
from msop_rag.nearest import Nearest


@pytest.mark.parametrize(("k", "size"), [(1, 100), (3, 7), (5, 300), (400, 64)])
def test_the_nearest_are_those_of_a_full_sort_with_ties_zeros_and_too_few(k, size):
    rng = np.random.default_rng(k)
    queries, train = (rng.integers(-2, 3, (n, 3)).astype(np.float32) for n in (40, 300))
    queries[0], train[5] = 0, np.nan
    best = Nearest(queries, k)
    for first in range(0, len(train), size):
        best.add(train[first : first + size], first)
    for row, found in zip(queries @ train.T, best.positions.tolist(), strict=True):
        ranked = sorted((place for place, value in enumerate(row) if abs(value) > 0), key=lambda place: -row[place])
        assert found == (ranked + [-1] * k)[:k]


def test_stored_batches_give_what_faiss_finds_in_them(tmp_path):
    faiss = pytest.importorskip("faiss")
    vectors = np.random.default_rng(0).standard_normal((4, 50, 24), dtype=np.float32)
    index = Index(tmp_path, "drawn")
    queries, *train = (index.add(number, each.copy) for number, each in enumerate(vectors))
    blank = index.add("blank", lambda: np.zeros((9, 1), dtype=np.float32))
    cosines, positions = index.nearest(queries, [blank, *train], 5)
    unit = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
    expected = faiss.knn(unit[0], unit[1:].reshape(-1, 24), 5, faiss.METRIC_INNER_PRODUCT)
    assert np.allclose(cosines, expected[0], atol=1e-6)
    assert (positions == expected[1] + 9).all()
