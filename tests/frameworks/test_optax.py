"""The rates that optax really uses: with a gradient of 1, SGD's update is minus its rate."""

import math

import numpy as np
import pytest

import dwindle as dw
from dwindle.schedules.curves import CURVES

pytestmark = pytest.mark.frameworks


def test_counts_from_zero_under_jit_and_resumes_from_saved_state(tmp_path):
    import jax
    import optax

    def start():
        text = "join(linear_decay(0, 4, 2), linear_decay(4, 1, 3))"
        optimizer = optax.sgd(dw.adapters.optax_schedule(text, scale=0.1))
        return jax.jit(optimizer.update), optimizer.init(0.0)

    used = []
    update, state = start()
    for step in range(7):
        if step == 3:
            np.savez(tmp_path / "state.npz", *jax.tree.leaves(state))
            update, fresh = start()
            with np.load(tmp_path / "state.npz") as saved:
                state = jax.tree.unflatten(jax.tree.structure(fresh), list(saved.values()))
        change, state = update(1.0, state)
        used.append(-float(change))
    assert used == pytest.approx([0, 0.2, 0.4, 0.3, 0.2, 0.1, 0.1], rel=1e-6)


@pytest.mark.parametrize("curve", CURVES)
def test_every_curve_traces_and_agrees_with_numpy(curve):
    import jax

    schedule = (curve(0.3) if curve is dw.constant else curve()).with_horizon(2000)
    counts = np.array([0, 1, 999, 1000, 1999, 2000, 2**31 - 1], dtype=np.int32)
    found = jax.jit(jax.vmap(dw.adapters.optax_schedule(schedule)))(counts)
    np.testing.assert_allclose(found, schedule(counts + 1.0), rtol=1e-5, atol=1e-7)


def test_a_rate_near_one_does_not_drift_in_float32():
    import jax

    rate = jax.jit(dw.adapters.optax_schedule(dw.exponential_decay(1, 1 - 1e-7)))
    assert float(rate(10**7)) == pytest.approx(1 / math.e, rel=1e-6)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda k: 1 / k, "cannot trace"),
        ("cosine_decay", "horizon"),
        ("cosine_decay(1, 0, 1e10)", "int32"),
    ],
)
def test_refuses(schedule, message):
    with pytest.raises(dw.DwindleError, match=message):
        dw.adapters.optax_schedule(schedule)
