"""Sending a study to other processes, and doing its tasks there."""

import functools
import traceback
from typing import Any

import cloudpickle

from dwindle.errors import DwindleError
from dwindle.studies.runs import Runner, Task, Terms
from dwindle.studies.statistics import Floats

IN_A_WORKER = "(raised in a worker process, by"
_kept_terms = b""


class CannotTravel(DwindleError):
    """The study holds something that another process cannot be given."""


def pack(thing: Terms | Task) -> bytes:
    """Pickle for a worker. Code from a script or a notebook goes by value."""
    try:
        return cloudpickle.dumps(thing)
    except Exception as error:
        raise CannotTravel(
            f"the study cannot be sent to other processes ({error}); use workers=1, "
            "or give a function that makes the environment"
        ) from error


def _unpack(packed: bytes) -> Any:
    try:
        return cloudpickle.loads(packed)
    except Exception as error:
        raise CannotTravel(
            f"a worker cannot load the study ({error}); install that code for the workers, "
            "or use workers=1"
        ) from error


def keep_terms(terms: bytes) -> None:
    """Start a worker process, which then needs only each task."""
    global _kept_terms
    _kept_terms = terms


def run_on_kept_terms(task: bytes) -> Floats:
    """Do a task in a process that `keep_terms` started."""
    return run_packed(_kept_terms, task)


@functools.lru_cache(maxsize=1)
def _runner(terms: bytes) -> Runner:
    return Runner(_unpack(terms))


def run_packed(terms: bytes, task: bytes) -> Floats:
    """Do a task in a worker."""
    try:
        return _runner(terms).run(_unpack(task))
    except Exception as error:
        vars(error).pop("agent", None)  # It may be large, or unable to travel.
        if not isinstance(error, DwindleError):
            frame = traceback.extract_tb(error.__traceback__)[-1]
            error.add_note(f"{IN_A_WORKER} {frame.name}, line {frame.lineno})")
        raise
