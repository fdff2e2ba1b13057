import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

import dwindle as dw
from dwindle import DwindleError
from dwindle.spaces import indexer_for, indexers_for
from dwindle.spaces.stored import read_indexer

small, starts = st.integers(1, 3), st.integers(-5, 5)
leaves = st.one_of(
    st.builds(lambda n, start: spaces.Discrete(n, start=start), small, starts),
    st.builds(lambda n, start: spaces.MultiDiscrete([n, 2], start=[start, 1]), small, starts),
    st.builds(spaces.MultiBinary, st.sampled_from([1, 2, [2, 1]])),
    st.builds(
        lambda low, n, shape: spaces.Box(low, low + n, shape, np.int16),
        starts,
        small,
        st.sampled_from([(), (1,), (1, 2)]),
    ),
)
discrete_spaces = st.recursive(
    leaves,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=2).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("abc"), parts, min_size=1, max_size=2).map(spaces.Dict)
    ),
    max_leaves=3,
)


def reloaded(indexer):
    return read_indexer(json.loads(json.dumps(indexer.to_json(), allow_nan=False)))


@given(discrete_spaces)
def test_rows_and_members_of_a_space_match_one_to_one(space):
    indexer = indexer_for(space)
    for row in range(0, indexer.size, 1 + indexer.size // 50):
        assert space.contains(indexer.label(row))
        assert indexer.index(indexer.label(row)) == indexer.index(indexer.labels[row]) == row
    assert len(set(indexer.labels)) == indexer.size
    space.seed(0)
    for sample in (space.sample() for _ in range(5)):
        same = spaces.flatten(space, indexer.label(indexer.index(sample)))
        assert np.array_equal(same, spaces.flatten(space, sample))
    assert reloaded(indexer) == indexer


def test_a_start_shifts_rows_and_actions():
    states, actions = indexers_for(
        spaces.Discrete(3, start=-1), spaces.MultiDiscrete([2, 3], start=[10, -1])
    )
    assert [states.index(value) for value in (-1, 0, np.int8(1))] == [0, 1, 2]
    assert actions.index(np.array([11, 0])) == 4
    assert actions.label(5).tolist() == [11, 1]


@pytest.mark.parametrize("value", [-1, 4, 1.5, float("nan"), float("inf"), "1", None, [1]])
def test_a_value_outside_discrete_is_named(value):
    with pytest.raises(DwindleError, match=r"outside the space.*0 to 3") as refusal:
        indexer_for(spaces.Discrete(4)).index(value)
    assert repr(value) in str(refusal.value)


@pytest.mark.parametrize("value", [(1,), (1, 1, 1), (1, 2), 3, None, [[1, 1]], "ab", {"a": 1}])
@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiBinary(2),
        spaces.Tuple([spaces.Discrete(2)] * 2),
        spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(2)),
    ],
)
def test_a_value_of_the_wrong_form_is_refused(space, value):
    with pytest.raises(DwindleError, match="outside the space"):
        indexer_for(space).index(value)


def test_the_order_of_dict_keys_does_not_matter():
    parts = [("b", spaces.Discrete(2)), ("a", spaces.Discrete(3))]
    one, other = indexer_for(spaces.Dict(parts)), indexer_for(spaces.Dict(parts[::-1]))
    assert one == other
    assert one.index({"b": 1, "a": 2}) == other.index({"a": 2, "b": 1}) == 5


def test_a_space_whose_size_overflows_int64_grows_instead():
    indexer = indexer_for(spaces.Tuple([spaces.Discrete(2**32)] * 3))
    far = (2**32 - 1, 0, 0)
    assert (indexer.grows, indexer.size, indexer.find(far)) == (True, 0, -1)
    assert [indexer.index(state) for state in (far, (0, 0, 0), far)] == [0, 1, 0]
    assert reloaded(indexer).labels == [far, (0, 0, 0)]
    with pytest.raises(DwindleError, match="outside"):
        indexer.find((-1, 0, 0))


def test_many_actions_make_a_table_grow_sooner_and_stop_sooner():
    assert not indexers_for(10**6, 4)[0].grows
    states, _ = indexers_for(10**6, 1000)
    assert (states.grows, states.limit) == (True, 100_000)


def test_text_observations_grow():
    indexer = indexer_for(spaces.Tuple([spaces.Text(5), spaces.Discrete(2)]))
    assert [indexer.index(state) for state in (("a", 0), ("b", 0), ("a", np.int64(0)))] == [0, 1, 0]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (spaces.Box(-1, 1, (3,)), "continuous.*DiscretizeAction"),
        (None, "known in full"),
        (spaces.MultiBinary(40), "at most 65,535"),
        ([], "empty"),
        ("left", "not a space"),
        (0, "at least 1"),
    ],
)
def test_actions_that_make_no_columns_are_refused(actions, message):
    with pytest.raises(DwindleError, match=message):
        indexers_for(3, actions)


def test_an_image_is_refused():
    with pytest.raises(DwindleError, match="100,800 dimensions"):
        indexer_for(spaces.Box(0, 255, (210, 160, 3), np.uint8))


def test_a_bin_holds_its_lower_edge_and_outer_bins_hold_the_rest():
    indexer = indexer_for(spaces.Box(0, 1, (1,)), bins=4)
    values = [-np.inf, -3, 0, 0.249, 0.25, 0.5, 0.999, 1, 7, np.inf]
    assert [indexer.index([value]) for value in values] == [0, 0, 0, 0, 1, 2, 3, 3, 3, 3]
    assert indexer.labels == [(0.125,), (0.375,), (0.625,), (0.875,)]
    assert indexer.to_json()["parts"][0]["edges"] == [0, 0.25, 0.5, 0.75, 1]
    with pytest.raises(DwindleError, match="nan"):
        indexer.index(np.array([np.nan]))


def test_bins_go_to_the_continuous_dimensions_in_order():
    space = spaces.Dict(
        z=spaces.Box(-np.inf, np.inf, (1,)), mode=spaces.Discrete(2), a=spaces.Box(0, 3, ())
    )
    indexer = indexer_for(space, bins=[3, (5, 0, 10)])
    assert indexer.size == 3 * 2 * 5
    assert indexer.index({"a": 2.5, "mode": 1, "z": [4.0]}) == (2 * 2 + 1) * 5 + 2
    assert reloaded(indexer) == indexer


def test_a_very_narrow_range_keeps_its_bins():
    indexer = indexer_for(spaces.Box(0, 1e-12, (1,), np.float64), bins=10)
    assert [indexer.index([(k + 0.5) * 1e-13]) for k in range(10)] == list(range(10))


def test_a_dimension_with_one_value_or_one_bin_adds_no_rows():
    low, high = np.array([2.0, -np.inf, 0]), np.array([2.0, np.inf, 1])
    assert indexer_for(spaces.Box(low, high, dtype=np.float64), bins=[5, 1, 5]).size == 5


def test_too_many_bins_to_allocate_make_a_growing_table():
    indexer = indexer_for(spaces.Box(0, 1, (30,)), bins=10)
    assert [indexer.index(np.full(30, value)) for value in (0.95, 0.05, 0.99)] == [0, 1, 0]


@pytest.mark.parametrize(
    ("bound", "bins", "message"),
    [
        (1, None, "continuous.*bins=10"),
        (np.inf, 5, r"dimension 0.*no bounds.*\(5, low, high\)"),
        (np.finfo(np.float32).max, 5, "no bounds"),
        (1, [5], "1 entries for 2"),
        (1, 0, "at least 1"),
        (1, 2.5, "whole number"),
        (1, "many", "whole number"),
        (1, 10**9, "at most"),
        (1, [5, (5, 1, 1)], "low below high"),
        (1, [5, (5, 0)], r"\(count, low, high\)"),
        (1, [5, (5, 0, np.nan)], "bound of dimension 1"),
        (1, [5, (5, 1, 1 + 2e-16)], "fewer bins"),
    ],
)
def test_wrong_bins_are_refused(bound, bins, message):
    with pytest.raises(DwindleError, match=message):
        indexer_for(spaces.Box(-bound, bound, (2,)), bins)


@pytest.mark.parametrize("space", [spaces.Discrete(3), 3, None])
def test_bins_for_a_discrete_space_are_refused(space):
    with pytest.raises(DwindleError, match="leave bins out"):
        indexer_for(space, bins=5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("low", "high", "readings"),
    [
        (0, 1, np.arange(10) / 10),
        (0, 1, np.arange(100) / 100),
        (-1, 1, np.arange(-10, 10) / 10),
        (-1.2, 0.6, np.arange(-120, 60, 5) / 100),
    ],
)
def test_readings_on_the_edges_get_a_bin_each_also_in_exports(tmp_path, dtype, low, high, readings):
    box = spaces.Box(dtype(low), dtype(high), (1,), dtype)
    agent = dw.Agent(dw.QLearning(), box, 1, bins=len(readings))
    for reading in readings.astype(dtype):
        agent.update([reading], 0, 0.0, None, True)
    assert agent.visits.ravel().tolist() == [1] * len(readings)
    agent.export(tmp_path / "policy.json")
    inner = json.loads((tmp_path / "policy.json").read_text())["space"]["parts"][0]["edges"][1:-1]
    rows = [sum(edge <= x for edge in inner) for x in readings.astype(dtype).tolist()]
    assert rows == list(range(len(readings)))


def test_saved_edges_are_kept_as_they_are():
    edges = np.linspace(0, 1, 11).tolist()
    bins = read_indexer({"kind": "bins", "edges": edges})
    assert (bins.edges, bins.index(0.3)) == (edges, 2)
