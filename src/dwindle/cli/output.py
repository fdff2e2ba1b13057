"""Printing results, for people and for scripts."""

import json
import math
from collections.abc import Iterable
from typing import Any


def print_json(result: Any) -> None:
    """Print valid JSON: infinities become "inf" and "-inf", and NaN becomes null."""
    print(json.dumps(_plain(result), indent=2, allow_nan=False, default=repr))


def print_fields(fields: Iterable[tuple[str, Any]], width: int = 0) -> None:
    """Print names and values in two columns, the first at least `width` wide."""
    rows = list(fields)
    width = max(width, *(len(name) for name, _ in rows))
    for name, value in rows:
        print(f"{name:<{width}}  {number(value)}")


def number(value: Any) -> str:
    """Format a figure for reading; text passes through."""
    if isinstance(value, float):
        return f"{value + 0.0:.6g}"
    return f"{value:,}" if type(value) is int else str(value)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
