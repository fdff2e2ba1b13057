"""A policy and its Q in the user's own labels, for a spreadsheet or for another language."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from dwindle.errors import DwindleError
from dwindle.files import EXPORT, PathLike, replacing
from dwindle.policies.base import NO_ACTION
from dwindle.policies.linear import TilePolicy
from dwindle.policies.sheets import OPEN_EDGE, Sheet, apart
from dwindle.spaces.readings import HASHED_ROWS
from dwindle.spaces.tiling import FARTHEST

_CELLS_AT_A_TIME = 100_000
# Also after a semicolon or tab, at which a spreadsheet in another locale would split the line.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[ \t\r\n\"]{0,99}[-=+@＝＋－＠])")


def export(sheet: Sheet, path: PathLike, facts: dict[str, Any]) -> None:
    """Write a sheet as CSV or JSON, according to the suffix. JSON also gets the `facts`."""
    is_csv = check_exportable(path) == ".csv"
    with replacing(path, EXPORT) as file:
        text = io.TextIOWrapper(file, "utf-8", errors="backslashreplace", newline="")
        try:
            if is_csv:
                _write_csv(sheet, text)
            else:
                _write_json(sheet, facts, text)
        finally:
            text.detach()


def export_weights(policy: TilePolicy, path: PathLike, facts: dict[str, Any]) -> None:
    """Write tiles and their weights as JSON. Rows whose weights are all 0 are left out."""
    if check_exportable(path) != ".json":
        raise DwindleError("features have no table of states for a CSV file; export to .json")
    if policy.tiling is None:
        raise DwindleError("the agent has no tiles to export until it has seen an observation")
    rows = np.flatnonzero(policy.weights.any(axis=1))
    contents = {
        "format": "dwindle-tiles",
        "version": 1,
        **_plain(facts),
        **policy.objective.to_dict(),
        "actions": [_plain(action) for action in policy.action_index.labels],
        "needs_mask": policy.seen_legal is not None,
        "reads_time": bool(policy.state_index.horizon),
        **{name: array.tolist() for name, array in policy.tiling._asdict().items()},
        "farthest": FARTHEST,
        "modulus": HASHED_ROWS,
        "baseline": policy.baseline,
        "weights": dict(
            zip(
                rows.tolist(),
                (policy.weights[rows, :-1] + policy.weights[rows, -1:]).tolist(),
                strict=True,
            )
        ),
    }
    with replacing(path, EXPORT) as file:
        file.write(json.dumps(contents, allow_nan=False).encode() + b"\n")


def check_exportable(path: PathLike) -> str:
    """Return the suffix of `path`, if it names a format that can be written."""
    if (suffix := Path(path).suffix.lower()) not in (".csv", ".json"):
        raise DwindleError(f"cannot tell the format of {path}; end its name with .csv or .json")
    return suffix


def _blocks(sheet: Sheet) -> Iterator[slice]:
    states, size = len(sheet.columns), max(1, _CELLS_AT_A_TIME // sheet.policy.action_index.size)
    return (slice(first, min(first + size, states)) for first in range(0, states, size))


def _numbers(table: np.ndarray, block: slice) -> list[Any]:
    """Some rows as lists, with None for what is no finite number."""
    cells = table[block].astype(object)
    cells[~np.isfinite(table[block])] = None
    return list(cells.tolist())


def _chosen(sheet: Sheet, labels: list[Any], block: slice) -> list[Any]:
    """The action of some rows; None where there is none, or a coin is tossed."""
    return [
        labels[column] if column > NO_ACTION else None for column in sheet.columns[block].tolist()
    ]


def _write_json(sheet: Sheet, facts: dict[str, Any], file: TextIO) -> None:
    policy = sheet.policy
    assert policy.objective is not None
    actions = [_plain(action) for action in policy.action_index.labels]
    space = policy.state_index.to_json()
    for described in (space, space.get("of", {}) if space["kind"] == "timed" else {}):
        if described.get("kind") == "labels":
            del described["labels"], described["grows"]
    head = {
        "format": "dwindle-policy",
        "version": 1,
        **_plain(facts),
        **policy.objective.to_dict(),
        "space": space,
        "actions": actions,
    }
    lists: dict[str, Callable[[slice], list[Any]]] = {
        "states": lambda block: [_plain(state) for state in policy.state_index.labels[block]],
        "policy": partial(_chosen, sheet, actions),
        "q": partial(_numbers, sheet.q()),
    }
    lists |= {
        {"value": "v"}.get(x, x): partial(_numbers, table) for x, table in sheet.figures.items()
    }
    if len(policy.coins):
        lists["chances"] = lambda block: sheet.chances(block).tolist()
    file.write(json.dumps(head, allow_nan=False)[:-1])
    for name, entries in lists.items():
        file.write(f',\n"{name}": [')
        for block in _blocks(sheet):
            file.write(", " * bool(block.start) + json.dumps(entries(block), allow_nan=False)[1:-1])
        file.write("]")
    file.write("}\n")


def _plain(label: Any) -> Any:
    """A label as JSON holds it; what JSON cannot hold becomes its text."""
    if label is None or type(label) in (int, bool, str):
        return label
    if isinstance(label, float):
        return label if math.isfinite(label) else str(label)
    if isinstance(label, tuple):
        return [_plain(part) for part in label]
    if isinstance(label, dict):
        return {str(key): _plain(part) for key, part in label.items()}
    return int(label) if isinstance(label, int) else str(label)


def _write_csv(sheet: Sheet, file: TextIO) -> None:
    states, actions = (
        [(name, list(map(_cell, cells))) for name, cells in sheet.parts(role)]
        for role in ("state", "action")
    )
    labels, q, is_random = sheet.policy.action_index.labels, sheet.q(), len(sheet.policy.coins) > 0
    headers = [*(name for name, _ in actions), *sheet.figures, *(f"q_{x}" for x in labels)]
    headers += [f"p_{action}" for action in labels if is_random]
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, [name for name, _ in apart(states, headers)] + headers))
    figures = [x if x.ndim == 1 else x.sum(axis=1) for x in sheet.figures.values()]
    for block in _blocks(sheet):
        columns = [cells[block] for _, cells in states]
        columns += [_chosen(sheet, cells, block) for _, cells in actions]
        columns += [_numbers(table, block) for table in (*figures, *q.T)]
        columns += sheet.chances(block).T.tolist() if is_random else []
        writer.writerows(zip(*columns, strict=True))


def _cell(label: Any) -> Any:
    """A number, or text with the apostrophe that keeps a spreadsheet from running it."""
    if type(label) in (int, bool) or (isinstance(label, float) and math.isfinite(label)):
        return label
    return "" if label is OPEN_EDGE else _FORMULA.sub("'", str(label))
