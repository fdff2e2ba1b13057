import numpy as np
import pandas as pd
import pytest

from dwindle.logs.log import Transitions
from dwindle.logs.tally import tally


@pytest.mark.parametrize("n_states", [3, 2000])
def test_the_tally_agrees_with_a_group_by(n_states):
    rng, size = np.random.default_rng(0), 150_000
    rows, columns = rng.integers(n_states, size=size), rng.integers(4, size=size)
    after, rewards = rng.integers(-1, n_states, size=size), rng.normal(size=size)
    ended = rng.random(size) < 0.1
    frame = pd.DataFrame({"r": rewards, "square": rewards**2})
    groups = frame.groupby([rows * 4 + columns, after, ended])
    expected = groups.agg(n=("r", "size"), r=("r", "mean"), square=("square", "mean"))
    found = tally(Transitions(rows, columns, rewards, after, ended, ended), 4)
    np.testing.assert_allclose(np.column_stack(found), expected.reset_index().astype(float))
