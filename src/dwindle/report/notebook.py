"""How an agent, a solution and a model show themselves in a notebook."""

import contextlib
import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from dwindle import plots
from dwindle.errors import DwindleError
from dwindle.report.figures import Picture, picture
from dwindle.report.pages import TEMPLATES
from dwindle.spaces.labels import brief

if TYPE_CHECKING:
    from dwindle.agents import Agent
    from dwindle.models import MDP
    from dwindle.solvers import Solution

_MOST_ROWS_TO_DRAW = 500_000
_OUTCOMES_SHOWN = 8


def agent_html(agent: "Agent") -> str:
    """Show an agent's settings, its size and its learning curve."""
    fields = {
        "learner": agent.learner.name,
        "objective": agent.objective,
        **{name: repr(value) for name, value in agent.learner.settings().items()},
        "size": agent.size,
        "trained": f"{agent.steps:,} steps, {agent.episodes:,} episodes",
    }
    draw = functools.partial(plots.plot_history, agent)
    return card(
        fields, picture("Return by episode", "", draw, height=2.6) if agent.episodes else None
    )


def solution_html(best: "Solution") -> str:
    """Show a solution's value, and a picture of its policy."""
    fields = {
        "objective": best.objective,
        "value": f"{best.value:.10g}",
        "error bound": f"{best.error_bound:.2g}",
        **{f"limit {n}": f"totals {total:.10g}" for n, total in enumerate(best.measures, 1)},
        "size": f"{best.state_index.size:,} states × {best.action_index.size:,} actions",
    }

    def draw(ax: Axes) -> None:
        figure: Any = ax.figure
        ax.remove()
        best.plot(axes=figure.subplots(1, 2))

    with contextlib.suppress(DwindleError):
        if best.state_index.size * (best.horizon or 1) <= _MOST_ROWS_TO_DRAW:
            return card(fields, picture("The policy and its values", "", draw, width=9))
    return card(fields)


def model_html(model: "MDP") -> str:
    """Show a model's size and objective, and its first outcomes."""
    starts = np.flatnonzero(model.start)
    fields = {
        "size": f"{model.state_index.size:,} states × {model.n_actions:,} actions, "
        f"{len(model.rewards):,} outcomes",
        "objective": model.objective,
        "start": brief(model.label(starts[0])) if len(starts) == 1 else f"{len(starts):,} states",
        "can end": "yes" if model.terminated.any() else "no",
    }
    if model.max_episode_steps:
        fields["time limit"] = f"{model.max_episode_steps:,} steps"
    if rate := model.objective.event_rate:
        fields["steps"] = f"{rate:.6g} in a unit of time; rewards are per unit of time"
    rows = [["state", "action", "probability", "next", "reward"]]
    for k in range(model.offsets[starts[0] * model.n_actions], len(model.rewards))[
        :_OUTCOMES_SHOWN
    ]:
        state, action = divmod(int(model.offsets.searchsorted(k, "right")) - 1, model.n_actions)
        after = brief(model.label(model.next_states[k])) + ", the end" * bool(model.terminated[k])
        chance, reward = f"{model.probabilities[k]:.4g}", f"{model.rewards[k]:.6g}"
        rows.append(
            [brief(model.label(state)), brief(model.actions[action]), chance, after, reward]
        )
    return card(fields, rows=rows)


def card(fields: dict[str, Any], shown: Picture | None = None, rows: Any = ()) -> str:
    """Show named fields, and perhaps a picture or a table whose first row is its heading."""
    return TEMPLATES.get_template("card.html").render(fields=fields, picture=shown, rows=rows)
