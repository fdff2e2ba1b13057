"""One run of one setting: train it, and take its figures at each checkpoint."""

import contextlib
import copy
import math
import random
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwindle.agents import Agent, train
from dwindle.errors import DwindleError
from dwindle.learners import Learner
from dwindle.problems import Problem
from dwindle.scoring import Scorer
from dwindle.studies.statistics import Floats

Measure = Callable[[Agent], float]

RECORDED = ("step", "episode", "value", "online_return", "episode_return", "episode_length")
_GLOBAL_RANDOM = threading.RLock()


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What all the runs of a study have in common."""

    problem: Problem
    gamma: float
    unit: str
    marks: tuple[int, ...]
    """The checkpoints, in the budget's unit; the last is the budget."""
    seed: int
    measures: Mapping[str, Measure]
    masks: bool
    max_episode_steps: int | None
    exploring_starts: bool
    score_episodes: int
    stream: int = 0
    """Sets a search's seeds apart from those on which its result is judged."""

    @property
    def budget(self) -> int:
        """The length of a run, in `unit`."""
        return self.marks[-1]

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the figures that a run records."""
        return (*RECORDED, *self.measures)


@dataclass(frozen=True)
class Task:
    """One run to do. Run i of every setting has the same seed, whatever its name or company."""

    name: str
    setting: Any
    run: int
    twin: int = 0
    """How many equal settings come before; each gets streams of its own."""

    @staticmethod
    def for_settings(settings: Mapping[str, Any], runs: Iterable[int]) -> list["Task"]:
        """List the runs of all settings, seed by seed, so that a faulty setting fails early."""
        twins, seen = {}, dict[object, int]()
        for name, setting in settings.items():
            key = setting if isinstance(setting, Learner) else id(setting)
            twins[name] = seen[key] = seen.get(key, -1) + 1
        return [Task(name, settings[name], run, twins[name]) for run in runs for name in settings]


class Runner:
    """Does tasks under one set of terms. Threads may share it."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.scorer = self._new_scorer(terms.score_episodes)

    def run(self, task: Task, stop: threading.Event | None = None) -> Floats:
        """Return the run's figures, as checkpoints × `terms.columns`."""
        try:
            if isinstance(task.setting, Learner):
                return self._learn(task, stop)
            return self._follow(task)
        except DwindleError as error:
            error.args = (f"{task.name}: {error}",)
            raise
        except Exception as error:
            error.add_note(f"in run {task.run} of the setting {task.name!r}")
            raise

    def train(self, task: Task, **options: Any) -> Agent:
        """Train the task's learner for the whole budget."""
        terms, seed = self.terms, self._seeds(task)[0]
        with self._own_global_random(seed):
            return train(
                self._own_problem(),
                task.setting,
                seed=seed,
                masks=terms.masks,
                max_episode_steps=terms.max_episode_steps,
                exploring_starts=terms.exploring_starts,
                **{terms.unit: terms.budget, "progress": False} | options,
            )

    def _learn(self, task: Task, stop: threading.Event | None) -> Floats:
        rows: list[list[float]] = []
        before = (0, 0.0, 0)
        seed = self._seeds(task)[1]
        # Only the last score decides anything, so the others sample less.
        on_the_way = self._scorer_for(math.ceil(self.terms.score_episodes / 10))
        at_the_end = self._scorer_for(self.terms.score_episodes)

        def record(agent: Agent) -> None:
            nonlocal before
            now = (agent.episodes, agent.finished_return, agent.finished_steps)
            episodes, earned, steps = (new - old for new, old in zip(now, before, strict=True))
            before = now
            scorer = at_the_end if len(rows) + 1 == len(self.terms.marks) else on_the_way
            with self._own_global_random(seed):
                value = scorer.value(agent, seed=seed)
                measured = [_measure(name, f, agent) for name, f in self.terms.measures.items()]
            online = now[1] / now[0] if now[0] else agent.total_reward
            recent = (earned / episodes, steps / episodes) if episodes else (math.nan, math.nan)
            rows.append([agent.steps, now[0], value, online, *recent, *measured])

        def watch(_done: int) -> None:
            if stop is not None and stop.is_set():
                raise CancelledError

        self.train(task, callback=record, every=list(self.terms.marks), progress=watch)
        return np.array(rows, dtype=float)

    def _follow(self, task: Task) -> Floats:
        """Give a fixed policy the figures that it would earn on average over the budget."""
        scorer, seed = self._scorer_for(self.terms.score_episodes), self._seeds(task)[1]
        with self._own_global_random(seed):
            score = scorer.score(task.setting, seed=seed)
        earned, length = score.episode_return, score.episode_length
        figures = np.full((len(self.terms.marks), len(self.terms.columns)), math.nan)
        marks = np.array(self.terms.marks)
        by_step = self.terms.unit == "steps"
        figures[:, 0], figures[:, 1] = (
            (marks, marks / length) if by_step else (marks * length, marks)
        )
        figures[:, 2 : len(RECORDED)] = score.value, earned, earned, length
        return figures

    def _seeds(self, task: Task) -> list[int]:
        """Give the run's seed for training, and that for scoring."""
        key = (self.terms.stream, task.twin, task.run)
        sequence = np.random.SeedSequence(self.terms.seed, spawn_key=key)
        return sequence.generate_state(2, np.uint64).tolist()

    def _scorer_for(self, episodes: int) -> Scorer:
        return self.scorer if self.scorer.exact else self._new_scorer(episodes)

    def _new_scorer(self, episodes: int) -> Scorer:
        terms = self.terms
        return Scorer(
            self._own_problem(),
            terms.gamma,
            masks=terms.masks,
            max_episode_steps=terms.max_episode_steps,
            episodes=episodes,
        )

    def _own_problem(self) -> Problem:
        """Copy a user's environment object, which scoring would otherwise reset in mid-episode."""
        problem = self.terms.problem
        if problem.can_compile or not problem.is_instance:
            return problem
        try:
            return copy.deepcopy(problem)
        except Exception as error:
            raise DwindleError(
                f"each run needs its own environment, and {problem.name} cannot be copied "
                f"({error}); give a function that makes it"
            ) from error

    def _own_global_random(self, seed: int) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if self.terms.problem.can_compile else _seeded_globals(seed)


@contextlib.contextmanager
def _seeded_globals(seed: int) -> Iterator[None]:
    """Seed `random` and `np.random`, which simulators often use, and put them back after."""
    words = np.random.SeedSequence([seed, 1]).generate_state(8)  # Not the environment's stream.
    with _GLOBAL_RANDOM:  # A Dask worker does several runs at once.
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        random.seed(words[:4].tobytes())
        np.random.seed(words[4:])
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def _measure(name: str, measure: Measure, agent: Agent) -> float:
    result = measure(agent)
    try:
        return float(result)
    except (TypeError, ValueError) as error:
        raise DwindleError(
            f"the measure {name!r} must return one number, not a {type(result).__name__}"
        ) from error
