import pytest
from hypothesis import given
from hypothesis import strategies as st

from msop_harness.api import Pairing, pair_lists

TEA, MILK, BOLT = ({"item": item, "price": price} for price, item in enumerate(["tea", "milk", "bolt"]))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([], [TEA], Pairing([], [], [0])),
        ([TEA, MILK], [MILK, BOLT], Pairing([(1, 0)], [0], [1])),
        ([TEA, MILK], [MILK | {"price": 70}, TEA], Pairing([(0, 1), (1, 0)], [], [])),
        (["tea", "bolt"], ["sugar", "tee"], Pairing([(0, 1)], [1], [0])),
        ([TEA, MILK, BOLT, TEA], [MILK, BOLT, TEA], Pairing([(1, 0), (2, 1), (3, 2)], [0], [])),
        ([None, TEA], [TEA, {}], Pairing([(0, 1), (1, 0)], [], [])),
    ],
    ids=["empty", "overlap", "moved and changed", "typo", "copies by their order", "items with no value"],
)
def test_versions_of_one_item_are_paired_and_others_are_not(first, second, expected):
    assert pair_lists(first, second) == expected


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.sampled_from(["", "tea", "tee"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@given(st.lists(VALUES, max_size=5), st.lists(VALUES, max_size=5))
def test_each_index_is_given_once(first, second):
    pairing = pair_lists(first, second)
    assert sorted([i for i, _ in pairing.pairs] + pairing.only_first) == list(range(len(first)))
    assert sorted([j for _, j in pairing.pairs] + pairing.only_second) == list(range(len(second)))


def test_lists_over_the_limit_are_paired_in_their_order():
    first = [f"row {n}" for n in range(5001)]
    second = [f"{row}x" for row in first]
    assert pair_lists(first, second).pairs == [(n, n) for n in range(5001)]
    assert pair_lists([{"rows": first}], [{"rows": second}]).pairs == [(0, 0)]
