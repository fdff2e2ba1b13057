"""The Python call that repeats a study."""

from typing import TYPE_CHECKING, Any

from dwindle.learners import Learner

if TYPE_CHECKING:
    from dwindle.studies.study import Study


def python_call(study: "Study", env: Any) -> str:
    """Spell out the call. What cannot be written down, such as a function, stands as `...`."""
    terms = study.terms
    lines = [f"{env!r}," if isinstance(env, str) else f"...,  # {terms.problem.name!r}", "{"]
    for name, setting in study.settings.items():
        storable = isinstance(setting, Learner) and setting.storable
        lines.append(f"    {name!r}: {repr(setting) if storable else '...'},")
    lines.append("},")
    count = len(terms.marks)
    even = terms.marks == tuple(terms.budget * i // count for i in range(1, count + 1))
    options = {
        terms.unit: terms.budget,
        "seeds": study.seeds,
        "seed": terms.seed,
        "gamma": terms.gamma,
        "metric": study.metric,
        "tolerance": study.tolerance,
        "checkpoints": count if even else list(terms.marks),
        "bins": terms.problem.bins,
        "masks": terms.masks,
        "max_episode_steps": terms.max_episode_steps,
        "exploring_starts": terms.exploring_starts or None,
        "score_episodes": None if study.exact else terms.score_episodes,
    }
    lines += [f"{name}={value!r}," for name, value in options.items() if value is not None]
    if terms.measures:
        lines.append(f"measures={{{', '.join(f'{name!r}: ...' for name in terms.measures)}}},")
    body = "\n".join(f"    {line}" for line in lines)
    return f"from dwindle import *\n\nstudy = compare(\n{body}\n)"
