"""A learner as the JSON of a saved file, and back."""

from typing import Any

import numpy as np

from dwindle.errors import DwindleError
from dwindle.learners import NAMED, CustomLearner, Learner
from dwindle.learners.config import Config, Unstored
from dwindle.learners.exploration import EXPLORATIONS
from dwindle.learners.stand_in import MissingLearner
from dwindle.schedules import Schedule

_BUILT_IN = NAMED | EXPLORATIONS | {CustomLearner.name: CustomLearner}


def to_json(config: Config) -> dict[str, Any]:
    """Describe a learner or a way to explore. A Python function leaves only its clock."""

    def plain(value: Any) -> Any:
        if isinstance(value, Config):
            return to_json(value)
        if isinstance(value, Schedule) and value.storable:
            return repr(value)
        if isinstance(stand_in := getattr(value, "function", value), Unstored):
            return {"name": "function", "clock": stand_in.clock}
        if callable(value):
            return {"name": "function", "clock": getattr(value, "clock", None)}
        return value

    if isinstance(config, MissingLearner):
        return config.description
    own_class = (
        {} if _BUILT_IN.get(config.name) is type(config) else {"class": type(config).__name__}
    )
    fields = {name: plain(value) for name, value in config.settings().items()}
    return {"name": config.name} | own_class | fields


def learner_from_json(described: dict[str, Any], arrays: dict[str, np.ndarray]) -> Learner:
    """Make a built-in learner again, or else a stand-in that keeps the file's arrays."""
    if _is_built_in(described):
        return from_json(described)
    return MissingLearner(gamma=described["gamma"], description=described, arrays=arrays)


def _is_built_in(described: dict[str, Any]) -> bool:
    inner = (x for x in described.values() if isinstance(x, dict) and x["name"] != "function")
    own = "class" not in described and described["name"] in _BUILT_IN
    return own and all(map(_is_built_in, inner))


def from_json(described: dict[str, Any], kind: Any = None) -> Any:
    """Undo `to_json`, as a `kind` if that is given."""
    fields = {name: value for name, value in described.items() if name not in ("name", "class")}
    for name, value in fields.items():
        if isinstance(value, dict):
            missing = value["name"] == "function"
            fields[name] = Unstored(name, value["clock"]) if missing else from_json(value)
    if kind is None and "class" in described:
        raise DwindleError(f"give the whole learner, with its {described['class']}, not its class")
    return (kind or _BUILT_IN[described["name"]])(**fields)
