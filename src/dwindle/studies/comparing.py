"""Run several settings on many seeds, and gather their figures into a study."""

import contextlib
import dataclasses
import importlib.metadata
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from dwindle.arrays import Floats
from dwindle.errors import check_number
from dwindle.files import PathLike
from dwindle.learners import Learner
from dwindle.pacing import Report, reporting
from dwindle.problems import digest, resolve
from dwindle.problems.featuring import with_features
from dwindle.studies import presets, setup
from dwindle.studies.behaviour import repeatable_walk
from dwindle.studies.cache import RunCache
from dwindle.studies.pools import Pool, open_pool
from dwindle.studies.repeating import python_call
from dwindle.studies.runs import Design, Measure, Runner, Task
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
    horizon: float | None = None,
    final_values: Any = None,
    average: bool | None = None,
    metric: str | None = None,
    tolerance: float = 0.05,
    checkpoints: int | Iterable[int] | None = None,
    measures: Mapping[str, Measure] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    folder: PathLike | None = None,
    bins: Any = None,
    features: Any = None,
    masks: bool = True,
    max_episode_steps: int | None = None,
    exploring_starts: bool = False,
    score_episodes: int = 50,
    progress: bool | Report | None = None,
) -> Study:
    """Train each named learner on many seeds, score every run, and say which is best.

    Args:
        env: Anything that `train` takes. A function or class that gives a different problem at
            each call gives one for each seed.
        learners: Learners, and fixed policies as baselines, by name. By default, Q-learning
            with eight common pairs of schedules; or over features, `ReplayQ` with four of ε.
        steps: The budget of each run; by default it grows with the size of the table.
        episodes: The budget in episodes, instead.
        seeds: Runs of each setting: by default 60. Where Python takes the steps, the default
            stops at 12 if those show no winner.
        seed: The same seed gives the same figures, on any number of workers.
        gamma: The discount at which policies are scored; needed if the learners' differ.
        horizon: As for `solve`. The learners learn it, and it is what they are scored by.
        final_values: As for `solve`.
        average: Score by the long-run average. A learner that cannot learn it keeps its discount.
        metric: Rank by the final "regret", or by the "online_return" earned while learning.
            Without a model, "regret" ranks by the discounted value, and "greedy_return" by the
            plain return; that is the default for a Gymnasium environment if no γ is stated.
        tolerance: The regret that counts as solved, as a share of the optimal value, or of its
            lead over acting at random if that is less.
        checkpoints: How many times a run is scored, or a list of when, in the budget's unit.
            By default 20, or 5 on a model of 10,000 states or more.
        measures: Functions of the agent to record at each checkpoint, by name.
        workers: How many runs at once; by default one for each core.
        cluster: A Dask client, or a scheduler's address, to run on.
        folder: Keeps each finished run, so that the same call carries on after a crash.
        bins: As for `train`.
        features: As for `train`.
        masks: As for `train`.
        max_episode_steps: As for `train`.
        exploring_starts: As for `train`.
        score_episodes: Where there is no model, the episodes sampled to score a run at its end.
            Earlier checkpoints get a tenth as many.
        progress: A bar on a terminal; True, False, or a function told how many runs are done.
    """
    check_number("tolerance", tolerance, 0, 1)
    settings = setup.named_settings(learners)
    problem = with_features(resolve(env, bins=bins), features)
    objective = setup.common_objective(
        problem, settings, gamma=gamma, horizon=horizon, final_values=final_values, average=average
    )
    settings = settings or presets.usual_schedules(objective, problem.features)
    metric = setup.choose_metric(metric, problem, objective, gamma is not None)
    most = setup.check_seeds(seeds, len(settings))
    design = setup.make_design(
        problem,
        objective,
        runs=most,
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
    settings = setup.with_budget(settings, design)
    setup.check_size(most * len(settings), design)
    cache = None if folder is None else RunCache(folder)
    runner = Runner(design)
    keys = _keys(design, settings) if cache else {}
    # Solving comes first, so that a model with no optimum is refused before any training.
    limits = runner.solved_within(most, tolerance) if runner.exact else None

    def conclude(figures: dict[str, Floats], resumed: int) -> Study:
        if limits is None:
            return Study(design, settings, figures, metric, tolerance, None, math.nan, resumed)
        count = figures["value"].shape[1]
        figures = figures | {"solved": figures["regret"] <= limits[:count]}  # type: ignore[assignment]
        distinct = count if design.instances.vary else 1
        optimal = float(np.mean(np.array([runner.scorer(run).optimal for run in range(distinct)])))
        within = float(limits[:distinct].mean())
        return Study(design, settings, figures, metric, tolerance, optimal, within, resumed)

    first = presets.FIRST_STEPPED_SEEDS if seeds is None and not problem.is_its_model else most
    with open_pool(runner, workers, cluster) as pool:
        figures, resumed = gather(runner, pool, settings, range(first), cache, keys, progress)
        study = conclude(figures, resumed)
        if first < most and len(settings) > 1 and study.verdict is not None:
            more, also = gather(runner, pool, settings, range(first, most), cache, keys, progress)
            joined = {name: np.concatenate([figures[name], more[name]], axis=1) for name in more}
            study = conclude(joined, resumed + also)
    study.command = python_call(study, env)
    return study


def gather(
    runner: Runner,
    pool: Pool,
    settings: Mapping[str, Any],
    runs: range,
    cache: RunCache | None = None,
    keys: Mapping[tuple[str, int], str] | None = None,
    progress: bool | Report | None = False,
) -> tuple[dict[str, Floats], int]:
    """Return each figure as settings × seeds × checkpoints, and how many runs the cache had."""
    design, keys = runner.design, keys or {}
    table = np.empty((len(settings), len(runs), len(design.checkpoints), len(design.columns)))
    rows = {name: row for row, name in enumerate(settings)}
    stored = {key: cache.read(key) for key in set(keys.values())} if cache else {}
    to_do, resumed = [], 0
    for task in Task.for_settings(settings, runs):
        figures_of_runs, place = table[rows[task.name]], runs.index(task.run)
        if runner.exact and not isinstance(task.setting, Learner):
            # Exact scores on one instance are the same on every seed.
            is_new = place == 0 or design.instances.vary
            figures_of_runs[place] = runner.run(task) if is_new else figures_of_runs[0]
        elif cache and task.run in stored[keys[task.name, task.run]]:
            figures_of_runs[place] = stored[keys[task.name, task.run]][task.run]
            resumed += 1
        else:
            to_do.append(task)
    with (
        reporting(progress, len(to_do), "runs") as report,
        contextlib.closing(pool(to_do)) as results,
    ):
        for done, (position, result) in enumerate(results, 1):
            task = to_do[position]
            table[rows[task.name], runs.index(task.run)] = result
            if cache:
                cache.add(keys[task.name, task.run], task.name, task.run, result)
            report(done)
    figures = dict(zip(design.columns, np.moveaxis(table, -1, 0), strict=True))
    if runner.exact:
        figures["regret"] = np.empty_like(figures["value"])
        for place, run in enumerate(runs):
            regret = np.vectorize(runner.scorer(run).regret, otypes=[float])
            figures["regret"][:, place] = regret(figures["value"][:, place])
    return figures, resumed


def _keys(design: Design, settings: Mapping[str, Any]) -> dict[tuple[str, int], str]:
    """Digest all that decides each run's figures, so that no other run is taken for it."""
    fingerprints = [problem.fingerprint for problem in design.instances.problems]
    shared = {field.name: getattr(design, field.name) for field in dataclasses.fields(design)}
    shared |= {
        "instances": repeatable_walk(design),
        "samples_model": design.problem.is_its_model,
        "columns": design.columns,
        "version": importlib.metadata.version("dwindle"),
    }
    common = digest(shared)
    own = {task.name: digest(task.setting, task.twin) for task in Task.for_settings(settings, [0])}
    return {
        (name, run): digest(common, setting, fingerprint)[:32]
        for name, setting in own.items()
        for run, fingerprint in enumerate(fingerprints)
    }
