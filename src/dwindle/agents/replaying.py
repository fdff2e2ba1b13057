"""Learning from logged transitions, compiled."""

import numpy as np

from dwindle.agents.agent import Agent
from dwindle.agents.pacing import Pacer
from dwindle.engine.kernels import LOG
from dwindle.engine.memory import Store
from dwindle.errors import MAX_REWARD, DwindleError


def replay(agent: Agent, *columns: np.ndarray, legal: np.ndarray | None) -> None:
    """Do the work of `Agent.replay`."""
    rows, actions, rewards, next_rows, terminated, truncated = map(np.asarray, columns)
    count = len(rows)
    if count == 0:
        return
    next_rows = np.where(terminated, rows, next_rows)
    states = agent.state_index.size
    for name, column, low, high in (
        ("rows", rows, 0, states - 1),
        ("next rows", next_rows, 0, states - 1),
        ("columns", actions, 0, agent.action_index.size - 1),
        ("rewards", rewards, -MAX_REWARD, MAX_REWARD),
    ):
        if not low <= column.min() <= column.max() <= high:
            raise DwindleError(f"{name} must be from {low:g} to {high:g}")
    table = np.empty(count, LOG["rows"].dtype)
    table["state"], table["action"], table["reward"] = rows, actions, rewards
    table["next_state"], table["truncated"] = next_rows, truncated
    table["sign"] = np.logical_not(terminated)
    log = Store(LOG)
    log["rows"] = table

    brain = agent._brain
    before = brain.table("legal").copy()
    try:
        if legal is not None:
            brain.set_legal(slice(None), legal)
        brain.prepare()
        pacer = Pacer()
        while (done := int(log["cursor"]["done"][0])) < count:
            brain.call(brain.kernels.replay, log.address, min(count, done + pacer.next_chunk()))
        brain.interrupt(ends_episode=False)
    finally:
        brain.set_legal(slice(None), before)
