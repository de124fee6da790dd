import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from selfreport.models.tree import PrefixTree, in_packs

sequences = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=7).map(tuple), min_size=1, max_size=12)


@given(sequences)
def test_each_distinct_prefix_is_one_node_that_sees_exactly_its_own_path(given_sequences):
    tree = PrefixTree(given_sequences)
    assert len(tree) == len({one[: n + 1] for one in given_sequences for n in range(len(one))})
    for sequence in given_sequences:
        path = tree.path(sequence)
        assert tuple(tree.tokens[path]) == sequence
        assert list(tree.depths[path]) == list(range(len(sequence)))
        for depth, seen in enumerate(tree.sees(path, np.arange(len(tree)))):
            assert list(np.flatnonzero(seen)) == list(path[: depth + 1])


@given(sequences)
def test_leaves_are_the_sequences_that_begin_no_other(given_sequences):
    inner = {one[:n] for one in given_sequences for n in range(len(one))}
    assert PrefixTree(given_sequences).leaves == sorted(set(given_sequences) - inner)


@given(sequences, st.integers(1, 9))
def test_a_pack_needs_only_the_ancestors_of_its_first_node(given_sequences, size):
    tree = PrefixTree(given_sequences)
    packs = in_packs(np.arange(len(tree)), size)
    assert list(np.concatenate(packs)) == list(range(len(tree)))
    for pack in packs:
        assert len(pack) <= size
        earlier = tree.sees(pack, np.arange(pack[0]))
        assert (earlier.any(axis=0) == earlier[0]).all()
