"""A user's own rule as a policy: a function, a dict or a list from state to action or chances."""

import contextlib
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from dwindle.arrays import Flags
from dwindle.errors import DwindleError
from dwindle.models import MDP
from dwindle.models.checks import SUM_TOLERANCE
from dwindle.models.function import needs_horizon, with_time
from dwindle.policies.base import NO_ACTION, Actor, Choices, Policy, coin
from dwindle.problems import Problem
from dwindle.spaces import Indexer
from dwindle.spaces.build import is_continuous
from dwindle.spaces.labels import brief, snapshot

# A column, or the chance of each column.
Choice = int | tuple[float, ...]


class _NoEntryError(DwindleError):
    """A dict has no action for a state."""


class RulePolicy(Policy):
    """Asks a function. It needs an action only in the states that it reaches."""

    def __init__(self, rule: Callable[..., Any]) -> None:
        self._rule, self._is_timed = with_time("a policy", rule, "state")
        self.rule = rule

    def choices_on(
        self, model: MDP, allowed: Flags | None, horizon: int | None, everywhere: bool = False
    ) -> Choices:
        """Ask the rule in each state that it can reach, or `everywhere` that it has an answer."""
        self._check(horizon)
        by_time = self._is_timed and model.times is None
        actions = np.full(((horizon or 1) if by_time else 1, model.n_states), NO_ACTION, np.int32)
        coins: dict[Choice, int] = {}
        idle = ~np.asarray(model.possible.any(axis=1))
        roots = np.arange(model.n_states) if everywhere else np.flatnonzero(model.start)
        ahead, t = set(roots.tolist()), 0
        while ahead and t != horizon:
            now, chosen, ahead = ahead, actions[t if by_time else 0], set()
            for state in (x for x in now if chosen[x] == NO_ACTION and not idle[x]):
                # A rule may well fail in a state that it never reaches.
                with contextlib.suppress(*[Exception] * everywhere):
                    choice = self._settled(model, state, t)
                    is_sure = isinstance(choice, int)
                    chosen[state] = (
                        choice if is_sure else coin(coins.setdefault(choice, len(coins)))
                    )
                    ahead.update(_successors(model, state, choice))
            t += 1
            if everywhere:
                ahead = now if by_time else set()
        return Choices(actions if by_time else actions[0], np.array([*coins]))

    def actor(
        self, problem: Problem, masks: bool, horizon: int | None, rng: np.random.Generator
    ) -> Actor:
        """Act by the rule, and refuse a stray action before the environment trips over it."""
        self._check(horizon)
        if is_continuous(problem.action_space):  # A rule need not keep to an agent's levels.
            return lambda observation, info, t: self._rule(observation, t)
        try:
            actions = problem.action_index
        except DwindleError:  # actions that cannot be listed
            return lambda observation, info, t: self._rule(observation, t)

        def act(observation: Any, info: dict[str, Any], t: int) -> Any:
            choice = self._choice(observation, t, actions)
            return actions.label(choice if isinstance(choice, int) else toss(choice, rng))

        return act

    def chances(self, state: Any, actions: Indexer) -> dict[Any, float]:
        """Ask the rule. It may name an action that is not among `actions`."""
        self._check(None)
        try:
            return {snapshot(action): chance for action, chance in self._answer(state, 0, actions)}
        except _NoEntryError:
            return {}

    def _check(self, horizon: int | None) -> None:
        if self._is_timed and not horizon:
            raise needs_horizon("the policy")

    def _settled(self, model: MDP, state: int, t: int) -> Choice:
        label, t = model.label(state), t if model.times is None else model.times.item(state)
        first, again = (self._choice(label, t, model.action_index) for _ in range(2))
        if first != again:
            raise DwindleError(
                f"the policy gave two different actions in state {label!r}; a random policy must "
                "return {action: chance}, or be sampled with evaluate(..., exact=False)"
            )
        return first

    def _choice(self, state: Any, t: int, actions: Indexer) -> Choice:
        columns = {}
        for action, chance in self._answer(state, t, actions):
            if (column := int(actions.row_or_missing(action))) < 0:
                raise DwindleError(
                    f"in state {brief(state)} the policy takes {brief(action)}, "
                    "which is not an action of the problem"
                )
            columns[column] = chance
        if len(columns) == 1:
            return column
        return tuple(columns.get(column, 0.0) for column in range(actions.size))

    def _answer(self, state: Any, t: int, actions: Indexer) -> list[tuple[Any, float]]:
        answer = self._rule(state, t)
        if not isinstance(answer, Mapping) or actions.row_or_missing(answer) >= 0:
            return [(answer, 1.0)]
        chances = [float(x) if isinstance(x, numbers.Real) else np.nan for x in answer.values()]
        if not (abs((total := sum(chances)) - 1) <= SUM_TOLERANCE and min(chances) >= 0):
            raise DwindleError(
                f"in state {brief(state)} the policy's chances must be at least 0 and sum to 1, "
                f"unlike {brief(answer)}"
            )
        return [(action, x / total) for action, x in zip(answer, chances, strict=True) if x]


def _successors(model: MDP, state: int, choice: Choice) -> Iterator[int]:
    for column in [choice] if isinstance(choice, int) else np.flatnonzero(choice).tolist():
        pair = state * model.n_actions + column
        outcomes = slice(model.offsets[pair], model.offsets[pair + 1])
        yield from model.next_states[outcomes][~model.terminated[outcomes]].tolist()


def toss(chances: Any, rng: np.random.Generator) -> int:
    """Draw a column."""
    edges = np.cumsum(chances)
    return int(edges.searchsorted(rng.random() * edges[-1], "right"))


def has_policy(given: Any) -> bool:
    """Whether `given` is an agent or a solution, and so gives its own policy."""
    return hasattr(given, "to_policy") and not isinstance(given, type)


def as_policy(given: Any, problem: Problem) -> Policy:
    """Take a policy in any form. A list has an action for each of the problem's states."""
    if isinstance(given, Policy):
        return given
    if has_policy(given):
        return given.to_policy()
    if isinstance(given, Mapping) or hasattr(given, "to_frame"):  # or a pandas Series
        return RulePolicy(lambda state: _look_up(given, state))
    if isinstance(given, list | tuple | np.ndarray) and getattr(given, "ndim", 1) == 1:
        if (
            len(given)
            and isinstance(given[0], list)
            and given[0] not in problem.action_index.labels
        ):
            return _from_table(given, problem)
        index = problem.state_index
        if index.grows or len(given) != index.size:
            raise DwindleError(
                f"a list of {len(given):,} actions does not match the states of {problem.name}; "
                "give a dict from state to action"
            )
        return RulePolicy(lambda state: given[index.find(state)])
    if getattr(given, "ndim", 0) == 2:
        return _from_table(given, problem)
    if callable(given) and not isinstance(given, type):
        return RulePolicy(given)
    raise DwindleError(
        "a policy is an agent, a solution, or a function or dict from state to action, "
        f"not {type(given).__name__}; the policy comes first and the environment second"
    )


def _from_table(table: Any, problem: Problem) -> Policy:
    """Take chances as states × actions: an array in their order, or a data frame by label."""
    with contextlib.suppress(TypeError, ValueError):
        chances = np.asarray(table, float)
        sums = chances.sum(axis=1)
        if (
            chances.min() >= 0
            and sums.any()
            and ((abs(sums - 1) <= SUM_TOLERANCE) | (sums == 0)).all()
        ):
            if hasattr(table, "columns"):
                return as_policy(table.to_dict("index"), problem)
            states, actions = problem.state_index, problem.action_index.labels
            if chances.shape == (states.size, len(actions)):
                return RulePolicy(
                    lambda state: dict(zip(actions, chances[states.find(state)], strict=True))
                )
    raise DwindleError(
        "a policy as a table has a row of chances for each state, which sum to 1; "
        "for a table of action values, give its argmax(axis=1)"
    )


def _look_up(actions: Mapping[Any, Any], state: Any) -> Any:
    key = tuple(np.ravel(state).tolist()) if isinstance(state, np.ndarray) else state
    try:
        return actions[key]
    except (KeyError, TypeError):
        raise _NoEntryError(
            f"the policy reaches state {key!r} and has no action for it; add one"
        ) from None
