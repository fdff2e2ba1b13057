"""Seeding the global `random` and `np.random`, which environments often use."""

import contextlib
import random
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_IN_USE = threading.RLock()


@contextlib.contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed both, and put them back after."""
    words = np.random.SeedSequence([seed, 1]).generate_state(8)  # Not the environment's stream.
    with _IN_USE:  # A Dask worker does several runs at once.
        python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)
        random.seed(words[:4].tobytes())
        np.random.seed(words[4:])
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


def global_randomness() -> tuple[Any, ...]:
    """Give what changes when either is drawn from."""
    numpy_state: Any = np.random.get_state(legacy=False)["state"]
    return random.getstate(), [np.asarray(part).tobytes() for part in numpy_state.values()]
