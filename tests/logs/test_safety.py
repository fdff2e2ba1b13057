"""Fitted policies, scored on the true model with a linear solve of its own."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dwindle as dw

GAMMA = 0.95
SHELF, ORDERS = 12, 7
STOCK = np.arange(SHELF + 1)
REORDER_RULE = np.where(STOCK <= 4, 6, 0)


def shop(stock, order, demand):
    """The day's profit, and the stock that is left."""
    shelf = np.minimum(stock + order, SHELF)
    sold = np.minimum(shelf, demand)
    return 5 * sold - 2 * order - 4 * (order > 0) - 0.3 * (shelf - sold), shelf - sold


def true_model():
    stock, order, demand = np.meshgrid(STOCK, range(ORDERS), range(40), indexing="ij")
    chance, (profit, left) = stats.poisson.pmf(demand, 3), shop(stock, order, demand)
    p = np.zeros((SHELF + 1, ORDERS, SHELF + 1))
    np.add.at(p, (stock, order, left), chance)
    return p, (chance * profit).sum(axis=2)


P, R = true_model()


def values(chances):
    moves = np.einsum("sa,san->sn", chances, P)
    return np.linalg.solve(np.eye(len(STOCK)) - GAMMA * moves, (chances * R).sum(axis=1))


def with_overrides(rule, share):
    return np.eye(ORDERS)[rule] * (1 - share) + share / ORDERS


def optimal_rule():
    rule = REORDER_RULE
    for _ in range(20):
        rule = (R + GAMMA * P @ values(with_overrides(rule, 0))).argmax(axis=1)
    return rule


def fitted_rule(rule, share, sites, days, seed):
    rng = np.random.default_rng(seed)
    stock, rows = np.zeros(sites, int), []
    for _ in range(days):
        order = np.where(rng.random(sites) < share, rng.integers(ORDERS, size=sites), rule[stock])
        profit, left = shop(stock, order, rng.poisson(3, sites))
        rows.append((stock, order, profit, left))
        stock = left
    frame = pd.DataFrame(np.concatenate(rows, axis=1).T, columns=["s", "a", "r", "sp"])
    agent = dw.fit(frame, gamma=GAMMA)
    return np.array([agent.predict(state, default=0) for state in STOCK])


@pytest.mark.parametrize("rule", [REORDER_RULE, optimal_rule()], ids=["good", "optimal"])
@pytest.mark.parametrize("days", [50, 250, 1000])
def test_small_logs_of_a_good_rule_do_no_harm(rule, days):
    logged = values(with_overrides(rule, 0.05))[0]
    fits = [fitted_rule(rule, 0.05, 20, days, seed) for seed in range(40)]
    assert sum(values(with_overrides(fit, 0))[0] >= logged for fit in fits) >= 38


def test_a_large_log_of_a_random_policy_gives_the_optimum():
    assert fitted_rule(REORDER_RULE, 1, 20_000, 100, 0).tolist() == optimal_rule().tolist()


def test_enough_overrides_mend_a_poor_rule():
    poor = np.where(STOCK == 0, 2, 0)
    before, best = (values(with_overrides(rule, 0))[0] for rule in (poor, optimal_rule()))
    after = values(with_overrides(fitted_rule(poor, 0.1, 200, 250, 0), 0))[0]
    assert after - before > 0.9 * (best - before)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4"])
def test_random_steps_in_an_episodic_problem_give_the_optimum(name):
    model, rng = dw.MDP.from_gymnasium(name), np.random.default_rng(0)
    pairs = np.repeat(np.arange(model.possible.size), np.diff(model.offsets))
    drawn = rng.choice(len(pairs), 300_000, p=model.probabilities / model.probabilities.sum())
    columns = {
        "s": pairs // model.n_actions,
        "a": pairs % model.n_actions,
        "r": model.rewards,
        "sp": model.next_states,
        "done": model.terminated,
    }
    agent = dw.fit(pd.DataFrame(columns).take(drawn))
    assert dw.evaluate(agent, name).regret == pytest.approx(0, abs=1e-6)
