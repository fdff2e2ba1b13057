"""Sampling episodes on a compiled simulator: the very ones that Python would play."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dwindle.arrays import Flags, Floats, Ints
from dwindle.engine.episodes import PLAYING, playing_kernel
from dwindle.engine.simulating import lay_out
from dwindle.engine.store import address_of
from dwindle.engine.tables import DONE
from dwindle.engine.tile_state import lay_encoding
from dwindle.errors import SEED_RANGE
from dwindle.objectives import Objective
from dwindle.policies import GreedyPolicy, Policy
from dwindle.policies.linear import TilePolicy
from dwindle.policies.rules import RulePolicy
from dwindle.problems import Problem
from dwindle.problems.compiled import TABLE, compile_simulator
from dwindle.spaces import LabelIndexer
from dwindle.spaces.timed import untimed

_STEPS_A_BATCH = 2**17


class Played(NamedTuple):
    """Some episodes. Their rewards, for the first to move, follow one another."""

    rewards: Floats
    lengths: Ints
    terminated: Flags
    unseen_steps: Ints
    final_values: Floats


class NeedsPython(Exception):
    """These episodes must be played in Python."""


def play_compiled(
    problem: Problem,
    objective: Objective,
    policy: Policy,
    episodes: int,
    seed: int,
    steps: int,
    limit: int,
) -> Iterator[Played]:
    """Play episodes of at most `steps`, a batch at a time."""
    simulator = problem.simulator
    is_table = isinstance(policy, GreedyPolicy) and policy.barred_until is None
    if (
        simulator is None
        or problem.is_watched
        or not (is_table or isinstance(policy, RulePolicy | TilePolicy))
    ):
        raise NeedsPython
    if isinstance(policy, GreedyPolicy | TilePolicy):
        states, actions, rule = untimed(policy.state_index), policy.action_index, None
        times = objective.horizon if states is not policy.state_index else 1
    else:
        states, actions, rule, times = None, problem.action_index, policy.rule, 1  # type: ignore[attr-defined]
    # A rule may count on an observation being an array, which our own equations do not give.
    if (rule and not problem.is_simulator) or actions.size != problem.action_index.size:
        raise NeedsPython
    compiled = compile_simulator(simulator, actions, states, objective.final_values, rule)
    if isinstance(compiled, str):
        raise NeedsPython
    store = lay_out(compiled, times or 1, simulator.alternating, True, PLAYING)
    store["episodes"][0] = steps, bool(objective.horizon), False, False, -1
    store["plan"][0] = (
        objective.gamma,
        actions.size,
        limit,
        type(states) is LabelIndexer and states.grows,
        0,
    )
    store["mask"], store["rewards"] = np.ones(actions.size, bool), np.empty(steps + _STEPS_A_BATCH)
    store["played"] = np.empty(min(episodes, _STEPS_A_BATCH), PLAYING["played"].dtype)
    link = store["link"][0]
    link["mask"] = address_of(store["mask"])
    if isinstance(policy, GreedyPolicy) and states is not None:
        table = compiled.table_for(states).frozen()
        store["memory"][TABLE], store["acted"] = table.address, policy.acted[:-1]
        store["q"], store["visits"] = policy.q.ravel(), policy.visits.ravel()
        store["legal"] = (policy.legal | ~policy.legal.any(axis=1, keepdims=True)).ravel()
    if isinstance(policy, TilePolicy):
        # Reading the start checks that it has the parts that the policy knows.
        policy.values(simulator.observe(simulator.draw_start(np.random.default_rng(0))), 0)
        if policy.tiling is None:
            raise NeedsPython
        lay_encoding(store, policy.tiling, actions.size + 1, policy.baseline)
        store["weights"] = policy.weights.ravel()
    compiled.put(store["memory"], np.random.default_rng(seed % SEED_RANGE))
    while episodes:
        if playing_kernel()(store.address, min(episodes, len(store["played"]))) != DONE:
            raise NeedsPython
        played = store["played"][: store["plan"]["episodes"][0]].copy()
        rewards = store["rewards"][: played["length"].sum()]
        yield Played(
            rewards, *(played[x] for x in ("length", "terminated", "unseen_steps", "final"))
        )
        episodes -= len(played)
