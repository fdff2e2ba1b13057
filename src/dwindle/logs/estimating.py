"""`estimate`: how much a policy would gain over the logged behaviour, and how sure that is."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dwindle.arrays import Floats
from dwindle.errors import DwindleError
from dwindle.learners import Learner
from dwindle.logs import gains
from dwindle.logs.asking import Asker
from dwindle.logs.counting import Counts
from dwindle.logs.coverage import coverage, signature
from dwindle.logs.fitting import MARGIN, Method
from dwindle.logs.gains import Valued
from dwindle.logs.improving import optimism
from dwindle.logs.log import Log
from dwindle.logs.reading import read_log
from dwindle.logs.results import Estimate, Need
from dwindle.objectives import Objective
from dwindle.tables import Columns

# These were chosen on benchmarks/estimates.py.
STANDARD_ERRORS = 2.1
THIN = 8  # a pair that was logged fewer times says little of what else can follow it
# The interval has no bound past these shares of the policy's steps.
MOST_UNLOGGED, MOST_THIN = 0.01, 0.25


def estimate(
    log: Any,
    policy: Any = None,
    *,
    gamma: float | None = None,
    average: bool | None = None,
    learner: Learner | str | None = None,
    columns: Columns | None = None,
    bins: Any = None,
    decimal: str | None = None,
    terminal_states: Iterable[Any] | None = None,
    last_rows: str | None = None,
    min_visits: int | None = None,
    margin: float = MARGIN,
    passes: int = 1,
    seed: int = 0,
) -> Estimate:
    """Estimate from a log what `policy` would gain over the logged behaviour, with a 95% interval.

    `policy` is anything that `evaluate` takes, and is given states as they were logged. Left out,
    it is what `fit` would recommend. The other options are those of `fit`; the objective is by
    default the policy's own. A policy that was fitted to this very log is allowed for.
    """
    if isinstance(policy, Learner | str):
        raise DwindleError("estimate takes a log and then a policy; give a learner as learner=")
    if policy is not None and learner is not None:
        raise DwindleError("give a policy to estimate or a learner to fit one, not both")
    own: Objective = getattr(policy, "objective", None) or Objective()
    if gamma is None and average is None:
        gamma, average = own.stated_gamma, own.average
    method = Method.of(learner, gamma, average, min_visits, margin, passes, seed)
    reading: dict[str, Any] = {
        "columns": columns,
        "decimal": decimal,
        "terminal_states": terminal_states,
        "last_rows": last_rows,
    }
    if policy is None and bins:
        # The user's bins shape the policy, which is then judged like a given one.
        read = read_log(log, **reading, bins=bins, in_order=learner is not None)
        policy = method.fit(read, method.count(read, terminal_states, last_rows))
    fitted_to = getattr(policy, "notes", {}).get("coverage", {})
    cuts = {name: cuts or 1 for name, cuts in fitted_to.get("bins", {}).items()}
    asker = None if policy is None else Asker(policy)
    rule = asker.rule if asker else None
    read = read_log(log, **reading, bins=cuts or bins, rule=rule, in_order=True)
    counts = method.count(read, terminal_states, last_rows)
    if asker is None:
        agent = method.fit(read, counts)
        chances = np.zeros(counts.visits.shape)
        chances[np.arange(len(chances)), agent.table_policy().columns()] = counts.acted
        return _compare(read, counts, method, chances, {}, agent, agent.notes["coverage"], True)
    chances, unknown = asker.chances(read, counts)
    is_chosen_here = fitted_to.get("signature") == signature(read)
    report = (
        fitted_to
        if is_chosen_here
        else coverage(read, counts, chances.argmax(axis=1), method.min_visits)
    )
    return _compare(read, counts, method, chances, unknown, policy, report, is_chosen_here)


def _compare(
    log: Log,
    raw: Counts,
    method: Method,
    wanted: Floats,
    unknown: dict[tuple[int, Any], float],
    policy: Any,
    report: dict[str, Any],
    is_chosen_here: bool,
) -> Estimate:
    """Estimate the gain of the chances `wanted`. Where the log cannot tell, none is claimed."""
    objective, visits = method.objective, raw.visits
    counts, lost = raw.mended(for_ever=objective.gamma == 1)
    unlogged, hidden = wanted * (visits == 0), wanted * log.space.hidden[:, None]
    chances = np.where(hidden > 0, 0, wanted - unlogged)
    chances += (1 - chances.sum(axis=1, keepdims=True)).clip(0) * counts.behaviour
    start, starts = _start(log, counts, objective)
    ours, logged = (Valued(counts, x, objective, start) for x in (chances, counts.behaviour))
    steps = max(ours.by_state.sum(), 1e-300)

    variances = gains.variances(counts, ours, logged)
    variance = float(variances.sum())
    if log.begins is not None:
        known = log.steps.take(counts.acted[log.steps.next_rows] | log.steps.terminated)
        variance = max(
            variance, gains.block_variance(known, ours, logged) if len(known.rows) else 0
        )
    flattery = 0.0
    if is_chosen_here:
        flattery = _flattery(log, raw, method, gains.pair_errors(counts, ours), start)

    # What the counts cannot speak for, as occupancy by pair.
    more = (ours.occupancy - logged.occupancy).clip(0)
    doubts = {
        "never logged": ours.by_state[:, None] * unlogged,
        "a bin hides why it was taken": ours.by_state[:, None]
        * (hidden - counts.behaviour).clip(0)
        * (visits > 0),
        "leads beyond the log": more * counts.mean(lost),
        "drifts beyond the log": more * log.runaway,
    }
    thin = more * (visits < THIN)
    strays = {key: ours.by_state[key[0]] * chance for key, chance in unknown.items()}
    doubt = sum(x.sum() for x in doubts.values()) + sum(strays.values())
    # A rule's threshold is known only to within about a row.
    doubt += steps / visits.sum() * sum(len(set(x.action_cuts)) for x in log.space.readings) / 2
    reach = np.ptp(counts.rewards) + np.ptp(ours.values[counts.acted])
    half = STANDARD_ERRORS * math.sqrt(variance) + doubt * reach + 1e-12 * abs(ours.value)
    unseen = doubts["never logged"] + doubts["drifts beyond the log"]
    unlogged_share = (unseen.sum() + sum(strays.values())) / steps
    if unlogged_share > MOST_UNLOGGED or thin.sum() / steps > MOST_THIN:
        half = math.inf
    gain = ours.value - flattery - logged.value

    doubts["seldom logged"] = thin
    doubts["noisy"] = ours.occupancy * (variances > variances.sum() / 10)
    needs = {
        key: Need(log.space.shown(key[0]), key[1], 0, x / steps, "never logged")
        for key, x in strays.items()
        if x
    }
    for why, weights in doubts.items():
        for state, column in np.argwhere(weights > 1e-9 * steps).tolist():
            share, seen = weights[state, column] / steps, int(visits[state, column])
            need = Need(log.space.shown(state), log.actions[column], seen, float(share), why)
            needs.setdefault((state, log.actions[column]), need)
    return Estimate(
        value=ours.value - flattery,
        logged=logged.value,
        gain=gain,
        interval=(float(gain - flattery - half), float(gain + flattery + half)),
        objective=objective,
        optimism=flattery,
        starts=starts,
        log=log.name,
        policy=policy,
        coverage=report,
        needs=sorted(needs.values(), key=lambda need: (need.why == "noisy", -need.share)),
        changes=gains.changes(log, counts, wanted, ours, logged),
    )


def _start(log: Log, counts: Counts, objective: Objective) -> tuple[Floats, str]:
    """Give the chance of each start, and say what they are."""
    starts, words = counts.visits.sum(axis=1), "the states of all rows"
    begun = np.zeros(len(starts), np.int64)
    if log.begins is not None:
        begun = np.bincount(log.entries.rows[log.begins], minlength=len(starts)) * counts.acted
    if begun.any() and not objective.average:
        starts, words = begun, "the states in which episodes begin"
    elif counts.terminated.any() and log.begins is None:
        # Shuffled rows still show where episodes begin: more of them leave a state than reach it.
        on = ~counts.terminated
        starts = (starts - np.bincount(counts.next_rows[on], counts.times[on], len(starts))).clip(0)
        words = "the states in which episodes begin"
    return starts / starts.sum(), words


def _flattery(log: Log, counts: Counts, method: Method, errors: Floats, start: Floats) -> float:
    margin = 0 if method.replays else method.margin
    gamma = min(method.gamma, 1 - 1e-6)
    total = optimism(
        method.solvable(counts), gamma, method.trusted(log, counts), margin, errors, start
    )
    return total * (1 - gamma if method.objective.average else 1)
