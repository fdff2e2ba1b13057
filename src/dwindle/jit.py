"""How dwindle compiles: numba's options, the disk cache and the notice of a first compile."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

from dwindle.errors import warn

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cached on disk and free of the GIL.

    numba sees edits only to a kernel's own file, so a kernel calls nothing compiled from another.
    """
    return cached(numba.njit(nogil=True, error_model="numpy")(function))


def cached(dispatcher: Any) -> Any:
    """Turn on the disk cache, wherever there is a folder that can be written."""
    with contextlib.suppress(RuntimeError):
        dispatcher.enable_caching()
    return dispatcher


class _CompileNotice(event.Listener):
    """Explains the pause, once a process. A load from the cache raises no compile event."""

    said = False

    def on_start(self, compile_event: Any) -> None:
        module = compile_event.data["dispatcher"].py_func.__module__ or ""
        if not self.said and module.startswith("dwindle."):
            self.said = True
            warn("compiling for first use, which takes a few seconds")

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
