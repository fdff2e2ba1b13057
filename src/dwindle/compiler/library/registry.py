"""What is compiled in place of what."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Replacement(NamedTuple):
    """If it `folds`, the original has no effects, and is simply called on constants."""

    function: Callable[..., Any]
    folds: bool


REPLACEMENTS: dict[Any, Replacement] = {}
OWN_HELPERS: set[Any] = set()


def replaces(*originals: Any, folds: bool = True) -> Callable[[F], F]:
    """Have a function compiled wherever one of the originals is called."""

    def register(function: F) -> F:
        REPLACEMENTS.update(dict.fromkeys(originals, Replacement(function, folds)))
        return function

    return register


def folds(function: F) -> F:
    """Mark a helper that is run beforehand if its arguments are constants."""
    OWN_HELPERS.add(function)
    return replaces(function)(function)
