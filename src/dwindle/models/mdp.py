"""The model itself, and the ways to make one."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dwindle import door
from dwindle.errors import DwindleError, check_count, unknown_name
from dwindle.models import checks, packing
from dwindle.models.function import DEFAULT_MAX_STATES, starts_in
from dwindle.models.grid import Grid
from dwindle.models.listing import Listing
from dwindle.models.maze import list_maze
from dwindle.models.moves import Moves, summarise
from dwindle.models.outcomes import list_outcomes
from dwindle.models.rates import list_rates
from dwindle.models.timed import list_in_time
from dwindle.objectives import Objective
from dwindle.pacing import Report
from dwindle.spaces import Indexer


class Options(TypedDict, total=False):
    """What every way to make a model takes."""

    start: Any
    start_probabilities: Any
    max_episode_steps: int | None
    horizon: float | None
    average: bool | None
    final_values: Any


class _AllOptions(Options, total=False):
    masks: ArrayLike | None
    observed: ArrayLike | None
    grid: Grid | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDP:
    """A finite Markov decision process. Make one with a `from_` method or `read`.

    Each of those takes `max_episode_steps`, and `start` (one state) or `start_probabilities`
    (a dict by state, or an array). A listed model with neither starts anywhere it can act.
    It carries any `horizon`, `final_values` or `average` as its `objective`.

    The outcomes of state s and action a are the entries from `offsets[s * n_actions + a]` up to
    the next offset, in `probabilities`, `next_states`, `rewards` and `terminated`. Where states
    look alike, `observed` holds each one's row in `state_index`. Where the model depends on the
    time, each state appears once for each of its `times`, in their order. `tail_cut` is the
    most chance that any one step lost when a simulator's draws were listed.
    """

    state_index: Indexer
    action_index: Indexer
    offsets: NDArray[np.int64]
    probabilities: NDArray[np.float64]
    next_states: NDArray[np.int32]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]
    possible: NDArray[np.bool_]
    masks: NDArray[np.bool_] | None
    observed: NDArray[np.int32] | None
    max_episode_steps: int | None
    grid: Grid | None
    times: NDArray[np.int64] | None
    objective: Objective
    tail_cut: float

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        states = self.n_states if self.times is None else self.state_index.size
        cut = f", tails of up to {self.tail_cut:.1e} cut" if self.tail_cut else ""
        return f"MDP({states:,} states, {self.n_actions:,} actions{cut})"

    def _repr_html_(self) -> str:
        return door.model_html(self)

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self.start)

    @property
    def n_actions(self) -> int:
        """The number of actions."""
        return self.action_index.size

    @property
    def states(self) -> Sequence[Any]:
        """The labels of the states, as they are observed."""
        return self.state_index.labels

    @property
    def actions(self) -> Sequence[Any]:
        """The labels of the actions."""
        return self.action_index.labels

    @cached_property
    def legal(self) -> NDArray[np.bool_]:
        """The pairs that have outcomes and that the environment's masks allow."""
        legal = self.possible if self.masks is None else self.possible & self.masks
        legal.flags.writeable = False
        return legal

    @cached_property
    def moves(self) -> Moves:
        """Each possible pair's mean reward and next states, as the solvers read them."""
        outcomes = self.probabilities, self.next_states, self.rewards, self.terminated
        return summarise(self.possible, self.offsets, outcomes)

    def label(self, state: int) -> Any:
        """Give the label under which a state is observed."""
        return self.state_index.label(state if self.observed is None else self.observed.item(state))

    def as_env(self, render_mode: str | None = None) -> Any:
        """Return a Gymnasium environment that samples this model, in its labels."""
        return door.ModelEnv(self, render_mode)

    @classmethod
    def from_flat(
        cls,
        state_index: Indexer,
        action_index: Indexer,
        pairs: ArrayLike,
        probabilities: ArrayLike,
        next_states: ArrayLike,
        rewards: ArrayLike,
        terminated: ArrayLike,
        *,
        start: Any = None,
        start_probabilities: Any = None,
        max_episode_steps: int | None = None,
        masks: ArrayLike | None = None,
        observed: ArrayLike | None = None,
        grid: Grid | None = None,
        times: ArrayLike | None = None,
        event_rate: float | None = None,
        tail_cut: float = 0.0,
        horizon: float | None = None,
        average: bool | None = None,
        final_values: Any = None,
    ) -> "MDP":
        """Check and pack a list of outcomes, in any order; a pair is state * actions + action."""
        objective = Objective(event_rate=event_rate, average=True if event_rate else None).changed(
            horizon=horizon, average=average, final_values=final_values
        )
        seen = None if observed is None else np.array(observed, np.int32)
        spaces = checks.ModelSpaces(state_index, action_index, seen)
        outcomes = packing.pack(spaces, pairs, probabilities, next_states, rewards, terminated)
        possible = (np.diff(outcomes.offsets) > 0).reshape(spaces.n_states, -1)
        at_horizon = times is not None and np.equal(times, objective.horizon or 0)
        packing.refuse_dead_ends(spaces, outcomes, np.asarray(possible.any(axis=1) | at_horizon))
        if max_episode_steps is not None:
            max_episode_steps = check_count("max_episode_steps", max_episode_steps)
        model = cls(
            state_index=state_index,
            action_index=action_index,
            **outcomes._asdict(),
            start=checks.start_distribution(spaces, possible, start, start_probabilities),
            possible=possible,
            masks=None if masks is None else checks.usable_masks(spaces, masks, possible),
            observed=seen,
            max_episode_steps=max_episode_steps,
            grid=grid,
            times=None if times is None else np.array(times, np.int64),
            objective=objective,
            tail_cut=tail_cut,
        )
        _ = model.moves  # Packed once, here, so that no solve waits for it.
        return model

    @staticmethod
    def from_outcomes(outcomes: Any, **options: Unpack[_AllOptions]) -> "MDP":
        """Read `outcomes[state][action] = [(probability, next, reward, terminated), ...]`.

        Either level is a list, or a dict by label. An action that a state lacks is illegal there.
        """
        return MDP.from_listing(list_outcomes(outcomes), options)

    @staticmethod
    def from_function(
        outcomes: Callable[..., Iterable[Any]],
        *,
        actions: Any,
        max_states: int = DEFAULT_MAX_STATES,
        progress: bool | Report | None = None,
        **options: Unpack[Options],
    ) -> "MDP":
        """Explore from the start, up to `max_states` states.

        `outcomes(state, action)` lists every (probability, next, reward, terminated).
        `actions` is a list, or a function that lists the legal ones in a state. With a `horizon`,
        either function may take the time as a last parameter named `t`. `progress` is a bar on a
        terminal; True, False, or a function told how many states are done.
        """
        horizon = Objective().changed(horizon=options.get("horizon")).horizon
        listing = list_in_time(outcomes, actions, starts_in(options), max_states, horizon, progress)
        return MDP.from_listing(listing, options)

    @staticmethod
    def from_simulator(
        simulator: Any,
        *,
        max_states: int = DEFAULT_MAX_STATES,
        progress: bool | Report | None = None,
    ) -> "MDP":
        """Find a `Simulator`'s exact model, by following every branch of its draws.

        It covers `integers`, `choice`, `binomial`, `poisson`, `geometric`, and `random()` compared
        with thresholds. The model's `tail_cut` says how much was left out.
        """
        return door.model_of(simulator, max_states, progress)

    @staticmethod
    def from_rates(
        events: Callable[[Any, Any], Iterable[Any]],
        *,
        actions: Any,
        reward_rate: Callable[[Any, Any], float] | None = None,
        max_states: int = DEFAULT_MAX_STATES,
        progress: bool | Report | None = None,
        **options: Unpack[Options],
    ) -> "MDP":
        """Explore a model in continuous time, whose objective is the average per unit of time.

        `events(state, action)` lists every (rate, next, reward paid at that event), and
        `reward_rate(state, action)` is paid per unit of time. The rest is as in `from_function`.
        """
        search = actions, starts_in(options), max_states, progress
        return MDP.from_listing(list_rates(events, reward_rate, *search), options)

    @staticmethod
    def from_grid(
        text: str | Sequence[str],
        slip: float = 0.0,
        *,
        step_reward: float = -1.0,
        rewards: Mapping[str, float] | None = None,
        terminal: str = "GH",
        **options: Unpack[Options],
    ) -> "MDP":
        """Read a maze: # is a wall, S a start, G a goal, H a hole, and . F or a space is floor.

        States are (row, column), and actions "up", "right", "down" and "left". A move goes
        sideways with probability `slip`. It pays `rewards` of the character it lands on (-100
        for H unless set), or else `step_reward`, and ends on a character in `terminal`.
        """
        return MDP.from_listing(
            list_maze(text, slip, step_reward, rewards or {}, terminal), options
        )

    @staticmethod
    def from_gymnasium(env: Any, **options: Unpack[Options]) -> "MDP":
        """Take the model of an environment or id, if it is known to agree with stepping."""
        problem = door.resolve(env)
        if (model := problem.model) is None:
            raise DwindleError(f"{problem.name} has no exact model: {problem.why_no_model}")
        pairs = np.repeat(np.arange(model.possible.size), np.diff(model.offsets))
        outcomes = model.probabilities, model.next_states, model.rewards, model.terminated
        listing = Listing(model.state_index, model.action_index, pairs, *outcomes, model.start)
        own = {name: getattr(model, name) for name in ("masks", "observed", "grid")}
        if options.get("max_episode_steps") is None:
            own["max_episode_steps"] = problem.max_episode_steps
            # Gymnasium defines its time limits as cuts.
            own["horizon"] = math.inf if options.get("horizon") is None else options["horizon"]
        return MDP.from_listing(listing, {**options, **own})

    @staticmethod
    def from_arrays(
        transitions: Any,
        rewards: Any,
        *,
        layout: str = "state-first",
        reward_layout: str | None = None,
        terminal_states: Iterable[Any] = (),
        terminal_rewards: str | None = None,
        pairs: tuple[Any, Any] | None = None,
        states: Any = None,
        actions: Any = None,
        **options: Unpack[Options],
    ) -> "MDP":
        """Read dense or sparse arrays: (S, A, S) if "state-first", (A, S, S) if "action-first".

        Rewards are by state, by pair or by transition, and -inf marks an illegal action.
        `states` and `actions` give labels. With `pairs=(states, actions)`, each row of a 2-D
        `transitions` belongs to the state and action at the same place in those two.

        Where the arrays can be read in two ways, an error asks for `reward_layout` (that of
        rewards by pair), or for `terminal_rewards` ("paid" or "ignored").
        """
        from dwindle.models.arrays import list_arrays  # Not every use should wait for SciPy.

        forms = layout, reward_layout, pairs, terminal_states, terminal_rewards
        return MDP.from_listing(list_arrays(transitions, rewards, *forms, states, actions), options)

    @staticmethod
    def read(
        path: Any, *, columns: Any = None, decimal: str | None = None, **options: Unpack[Options]
    ) -> "MDP":
        """Read a table of state, action, next state, probability, reward and ending.

        `path` is a CSV file, a workbook, a Parquet file or a data frame.
        """
        from dwindle.models.files import list_table  # Nor for pandas and Arrow.

        listing = list_table(path, columns, decimal)
        start, states = options.get("start"), listing.state_index.labels
        if isinstance(start, int | float) and start not in states and str(start) in states:
            options["start"] = str(start)  # In a command, 1 is a number even if states are text.
        try:
            return MDP.from_listing(listing, options)
        except DwindleError as error:
            raise DwindleError(f"{listing.source}: {error}") from error

    @staticmethod
    def from_listing(listing: Listing, options: Mapping[str, Any]) -> "MDP":
        """Pack what one of the builders has listed, with the user's options."""
        for name in options.keys() - _AllOptions.__annotations__.keys():
            raise unknown_name("option of a model", name, Options.__annotations__)
        found = ("grid", "observed", "times", "event_rate", "tail_cut")
        given: dict[str, Any] = {name: getattr(listing, name) for name in found} | dict(options)
        if given.get("start") is None and given.get("start_probabilities") is None:
            given["start_probabilities"] = listing.usual_start
        return MDP.from_flat(*listing[:7], **given)
