"""The Python call that repeats a study."""

import math
from typing import TYPE_CHECKING, Any

from dwindle.learners import Learner

if TYPE_CHECKING:
    from dwindle.studies.study import Study


def python_call(study: "Study", env: Any) -> str:
    """Spell out the call. What cannot be written down, such as a function, stands as `...`."""
    design = study.design
    lines = [f"{env!r}," if isinstance(env, str) else f"...,  # {design.problem.name!r}", "{"]
    for name, setting in study.settings.items():
        lines.append(
            f"    {name!r}: {_learner(setting) if isinstance(setting, Learner) else '...'},"
        )
    lines.append("},")
    count = len(design.checkpoints)
    even = design.checkpoints == tuple(design.budget * i // count for i in range(1, count + 1))
    options = {
        design.unit: design.budget,
        "seeds": study.seeds,
        "seed": design.seed,
        **design.objective.arguments(),
        "metric": study.metric,
        "tolerance": study.tolerance,
        "checkpoints": count if even else list(design.checkpoints),
        "bins": design.problem.bins,
        "features": repr(design.problem.features) if design.problem.features else None,
        "masks": design.masks,
        "max_episode_steps": design.max_episode_steps,
        "exploring_starts": design.exploring_starts or None,
        "score_episodes": None if study.exact else design.score_episodes,
    }
    written = {name: 'float("inf")' if x == math.inf else repr(x) for name, x in options.items()}
    lines += [f"{name}={written[name]}," for name, value in options.items() if value is not None]
    lines += ["final_values=...,"] * bool(design.objective.final_values)
    if design.measures:
        lines.append(f"measures={{{', '.join(f'{name!r}: ...' for name in design.measures)}}},")
    body = "\n".join(f"    {line}" for line in lines)
    return f"import dwindle as dw\n\nstudy = dw.compare(\n{body}\n)"


def _learner(learner: Learner) -> str:
    def written(value: Any) -> str:
        if isinstance(value, int | float) or getattr(value, "is_constant", False):
            return repr(value)
        return repr(repr(value)) if getattr(value, "storable", False) else "..."

    fields = ", ".join(f"{name}={written(value)}" for name, value in learner.settings().items())
    return f"dw.{type(learner).__name__}({fields})"
