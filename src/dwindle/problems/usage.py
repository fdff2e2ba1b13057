"""Noticing that something else has played on an environment, as a callback's `evaluate` may."""

from collections import Counter

from dwindle.problems.inspection import Env, time_limiters

# By id, since an environment need not be hashable and is not ours to write on.
_openings: Counter[int] = Counter()


def note_opening(env: Env) -> None:
    """Count one more use of a user's own environment."""
    _openings[id(env.unwrapped)] += 1


def usage(env: Env) -> list[int | None]:
    """Give figures that change when dwindle opens the environment or its time limit sees a step."""
    elapsed = [limiter._elapsed_steps for limiter in time_limiters(env)]
    return [_openings[id(env.unwrapped)], *elapsed]
