"""Turning a number, a function or text into a schedule. Text is parsed, never evaluated."""

import ast
import functools
import inspect
import numbers
import warnings
from collections.abc import Callable
from typing import Any

from dwindle.errors import DwindleError, unknown_name
from dwindle.schedules.base import Schedule, ScheduleLike
from dwindle.schedules.curves import CURVES, constant
from dwindle.schedules.function import FunctionSchedule

MAX_CHARACTERS = 100_000
MAX_DEPTH = 20
FORMS = "write a number such as 0.1, or a call such as polynomial_decay(1, 0.6)"


def as_schedule(value: ScheduleLike) -> Schedule:
    """Return the schedule that a number, a text form or a pure function of k stands for."""
    if isinstance(value, Schedule):
        return value
    if isinstance(value, str):
        return parse_schedule(value)
    if isinstance(value, numbers.Real):
        return constant(value)
    if isinstance(value, type) and issubclass(value, Schedule):
        return _call(value, [], {})
    if callable(value):
        return FunctionSchedule(value)  # type: ignore[arg-type]
    raise DwindleError(f"a schedule is a number, its text or a function of k, not {value!r:.60}")


def parse_schedule(text: str) -> Schedule:
    """Read a schedule's text form, which is its Python call; a bare name takes the defaults.

    >>> parse_schedule("per_state(harmonic_decay(scale=100))")
    per_state(harmonic_decay(1, 100))
    """
    if not isinstance(text, str):
        raise DwindleError(f"parse_schedule reads text, not {text!r:.60}")
    if len(text) > MAX_CHARACTERS:
        raise DwindleError(f"a schedule's text may have at most {MAX_CHARACTERS:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            value = _read(ast.parse(text.strip(), mode="eval").body, depth=0)
    except (SyntaxError, UnicodeError, OverflowError, RecursionError, MemoryError) as error:
        raise DwindleError(f"cannot read the schedule {text[:80]!r}; {FORMS}") from error
    return as_schedule(value)


def _read(node: ast.expr, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise DwindleError(f"a schedule's text may nest at most {MAX_DEPTH} deep")
    read = functools.partial(_read, depth=depth + 1)
    match node:
        case ast.Constant(value=None):
            return None
        case ast.Constant(value=int() | float() as number):
            float(number)  # an integer too long to print overflows here
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float()) as operand):
            return -read(operand)
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [read(item) for item in items]
        case ast.Call(func=name, args=arguments, keywords=keywords):
            maker = _maker(name)
            named = {keyword.arg: read(keyword.value) for keyword in keywords if keyword.arg}
            if len(named) != len(keywords):
                raise SyntaxError("a keyword is repeated or unpacked")
            return _call(maker, [read(argument) for argument in arguments], named)
    return _call(_maker(node), [], {})


def _maker(node: ast.expr) -> Callable[..., Schedule]:
    # Clocks and join take text themselves, so they import this module.
    from dwindle.schedules.clocks import CLOCKS
    from dwindle.schedules.joining import join

    known: list[Callable[..., Schedule]] = [*CURVES, join, *CLOCKS]
    makers = {maker.__name__: maker for maker in known}
    match node:
        case ast.Name(id=name) | ast.Attribute(value=ast.Name(id="dw" | "dwindle"), attr=name):
            if f"{name}_decay" in makers:
                raise DwindleError(f"unknown schedule {name!r}; did you mean {name}_decay?")
            if name not in makers:
                raise unknown_name("schedule", name[:80], makers)
            return makers[name]
    raise SyntaxError("not a schedule's name")


def _call(maker: Callable[..., Schedule], arguments: list[Any], named: dict[str, Any]) -> Schedule:
    signature = inspect.signature(maker)
    try:
        signature.bind(*arguments, **named)
    except TypeError as error:
        names = ", ".join(signature.parameters)
        raise DwindleError(f"{maker.__name__} takes ({names}): {error}") from error
    return maker(*arguments, **named)
