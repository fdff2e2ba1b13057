"""Quick passes over the columns of a long log."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

T = TypeVar("T")


def on_two_threads(work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Map work that releases the GIL, as NumPy, Arrow and the kernels do."""
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, items))


def halves(length: int) -> list[slice]:
    """Always two parts, so that sums do not depend on the machine."""
    return [slice(0, length // 2), slice(length // 2, length)]


def read_only(column: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The column in one form whatever its source, so that a kernel compiles only once."""
    view = np.ascontiguousarray(column, dtype).view()
    view.flags.writeable = False
    return view
