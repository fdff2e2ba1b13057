"""Run several settings on many seeds, and gather their figures into a study."""

import contextlib
import dataclasses
import importlib.metadata
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dwindle.agents.pacing import Report, reporting
from dwindle.files import PathLike
from dwindle.learners import Learner
from dwindle.problems import digest, resolve
from dwindle.studies import setup
from dwindle.studies.pools import Pool, open_pool
from dwindle.studies.repeating import python_call
from dwindle.studies.runs import Measure, Runner, Task, Terms
from dwindle.studies.statistics import Floats
from dwindle.studies.store import Store
from dwindle.studies.study import Study


def compare(
    env: Any,
    learners: Mapping[str, Any] | Sequence[Learner] | Learner | None = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    gamma: float | None = None,
    metric: str = "regret",
    tolerance: float = 0.05,
    checkpoints: int | Iterable[int] | None = None,
    measures: Mapping[str, Measure] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    folder: PathLike | None = None,
    bins: Any = None,
    masks: bool = True,
    max_episode_steps: int | None = None,
    exploring_starts: bool = False,
    score_episodes: int = 50,
    progress: bool | Report | None = None,
) -> Study:
    """Train each named learner on many seeds, score every run, and say which is best.

    Args:
        env: Anything that `train` takes.
        learners: Learners, and fixed policies as baselines, by name. By default, Q-learning
            with eight common pairs of schedules.
        steps: The budget of each run; by default it grows with the size of the table.
        episodes: The budget in episodes, instead.
        seeds: Runs of each setting: by default 50, or 12 where Python takes the steps.
        seed: The same seed gives the same figures, on any number of workers.
        gamma: The discount at which policies are scored; needed if the learners' differ.
        metric: Rank by the final "regret", or by the "online_return" earned while learning.
        tolerance: The regret that counts as solved, as a share of the optimal value, or of its
            lead over acting at random if that is less.
        checkpoints: How many times a run is scored, or a list of when, in the budget's unit.
            By default 20, or 5 on a model of 10,000 states or more.
        measures: Functions of the agent to record at each checkpoint, by name.
        workers: How many runs at once; by default one for each core.
        cluster: A Dask client, or a scheduler's address, to run on.
        folder: Keeps each finished run, so that the same call carries on after a crash.
        bins: As for `train`.
        masks: As for `train`.
        max_episode_steps: As for `train`.
        exploring_starts: As for `train`.
        score_episodes: Where there is no model, the episodes sampled to score a run at its end.
            Earlier checkpoints get a tenth as many.
        progress: A bar on a terminal; True, False, or a function told how many runs are done.
    """
    setup.check_ranking(metric, tolerance)
    settings = setup.named_settings(learners)
    gamma = setup.common_gamma(settings, gamma)
    if learners is None:
        settings = setup.with_gamma(settings, gamma)
    terms = setup.make_terms(
        resolve(env, bins=bins),
        gamma,
        steps=steps,
        episodes=episodes,
        checkpoints=checkpoints,
        seed=seed,
        measures=measures,
        masks=masks,
        max_episode_steps=max_episode_steps,
        exploring_starts=exploring_starts,
        score_episodes=score_episodes,
    )
    settings = setup.with_budget(settings, terms)
    seeds = setup.check_seeds(seeds, len(settings), terms)
    store = None if folder is None else Store(folder)
    runner = Runner(terms)
    scorer = runner.scorer
    # Solving comes first, so that a model with no optimum is refused before any training.
    solved_within = scorer.solved_within(tolerance) if scorer.exact else math.nan
    with open_pool(runner, workers, cluster) as pool:
        figures, resumed = gather(runner, pool, settings, seeds, store, progress)
    if scorer.exact:
        figures["solved"] = figures["regret"] <= solved_within  # type: ignore[assignment]
    study = Study(
        terms, settings, figures, metric, tolerance, scorer.optimal, solved_within, resumed
    )
    study.command = python_call(study, env)
    return study


def gather(
    runner: Runner,
    pool: Pool,
    settings: Mapping[str, Any],
    seeds: int,
    store: Store | None = None,
    progress: bool | Report | None = False,
) -> tuple[dict[str, Floats], int]:
    """Return each figure as settings × seeds × checkpoints, and how many runs the store had."""
    terms, scorer = runner.terms, runner.scorer
    table = np.empty((len(settings), seeds, len(terms.marks), len(terms.columns)))
    rows = {name: row for row, name in enumerate(settings)}
    tasks = Task.for_settings(settings, range(seeds))
    keys = _keys(terms, tasks[: len(settings)]) if store else {}
    stored = {name: store.read(key) for name, key in keys.items()} if store else {}
    to_do, resumed = [], 0
    for task in tasks:
        if scorer.exact and not isinstance(task.setting, Learner):
            if task.run == 0:  # Exact scores are the same on every seed.
                table[rows[task.name]] = runner.run(task)
        elif task.run in stored.get(task.name, ()):
            table[rows[task.name], task.run] = stored[task.name].pop(task.run)
            resumed += 1
        else:
            to_do.append(task)
    with (
        reporting(progress, len(to_do), "runs") as report,
        contextlib.closing(pool(to_do)) as results,
    ):
        for done, (position, result) in enumerate(results, 1):
            task = to_do[position]
            table[rows[task.name], task.run] = result
            if store:
                store.add(keys[task.name], task.name, task.run, result)
            report(done)
    figures = dict(zip(terms.columns, np.moveaxis(table, -1, 0), strict=True))
    if scorer.exact:
        figures["regret"] = np.vectorize(scorer.regret, otypes=[float])(figures["value"])
    return figures, resumed


def _keys(terms: Terms, tasks: Sequence[Task]) -> dict[str, str]:
    """Digest all that decides a setting's figures, so that no other run is taken for its own."""
    shared = {field.name: getattr(terms, field.name) for field in dataclasses.fields(terms)}
    shared |= {
        "problem": terms.problem.fingerprint(),
        "compiled": terms.problem.can_compile,
        "columns": terms.columns,
        "version": importlib.metadata.version("dwindle"),
    }
    common = digest(shared)
    return {task.name: digest(common, task.setting, task.twin)[:32] for task in tasks}
