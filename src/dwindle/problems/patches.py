"""Noticing that a library's environment has been changed while the program runs."""

import importlib
import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np

from dwindle.problems.fingerprint import digest


def replaced_function(kind: type, methods: Iterable[str]) -> str:
    """Name one of the methods, or a function that they call, that is not the library's own."""
    package = kind.__module__.partition(".")[0]
    found: list[tuple[str, Any]] = [
        (name, getattr(kind, name)) for name in methods if hasattr(kind, name)
    ]
    for name, function in found:  # grows on the way
        if not inspect.isfunction(function) or function.__code__.co_name != name:
            return name
        scope = function.__globals__
        if scope.get("__name__", "").partition(".")[0] != package:
            return name
        used = [(name, scope[name]) for name in function.__code__.co_names if name in scope]
        found += [
            (name, value)
            for name, value in used
            if callable(value)
            and not isinstance(value, type | np.ufunc)
            and (name, value) not in found
        ]
    return ""


def digest_module(name: str) -> str:
    """Hash a library module's data and functions, and those of its classes, as they are now."""
    module = importlib.import_module(name)
    classes = [one for one in vars(module).values() if inspect.isclass(one)]
    return digest(
        [
            {key: value for key, value in vars(owner).items() if callable(value) or key[:2] != "__"}
            for owner in (module, *(kind for kind in classes if kind.__module__ == name))
        ]
    )
