"""What goes into the report and the notebook views. Jinja escapes all of the user's text."""

import functools
import importlib.metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from dwindle import plots
from dwindle.files import PathLike, check_writable, replacing
from dwindle.learners import Learner
from dwindle.plots.style import line_styles
from dwindle.report.figures import HEIGHT, Picture, picture
from dwindle.schedules import Schedule
from dwindle.schedules.convergence import audit
from dwindle.studies import Study, formats

if TYPE_CHECKING:
    from dwindle.agents import Agent

_ROLES = {"learning_rate": "Learning rate α", "epsilon": "Exploration ε"}
_STATUS = {True: "yes", False: "no", None: "unknown"}
_BAND = "The line is the median seed, and the band holds the middle half."
# The picture of a policy needs one run trained again.
_MOST_STEPS_TO_REPEAT = 10**7
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dwindle.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(study: Study, path: PathLike) -> Path:
    """Write the study as one HTML file that needs no network and runs no script."""
    target = check_writable(path)
    page = _render(
        "report.html",
        study,
        glossary=formats.glossary(study),
        pictures=_pictures(study),
        audits=_audits(study),
        version=importlib.metadata.version("dwindle"),
    )
    with replacing(target) as file:
        file.write(page.encode(errors="backslashreplace"))
    return target


def study_html(study: Study) -> str:
    """Show the verdict, the table and the curves, for a notebook."""
    return _render("study.html", study, curves=_curves(study))


def agent_html(agent: "Agent") -> str:
    """Show an agent's settings, its size and its learning curve, for a notebook."""
    fields = {
        "learner": agent.learner.name,
        **{name: repr(value) for name, value in agent.learner.settings().items()},
        "table": f"{agent.state_index.size:,} states × {agent.action_index.size:,} actions",
        "trained": f"{agent.steps:,} steps, {agent.episodes:,} episodes",
    }
    draw = functools.partial(plots.plot_history, agent)
    history = picture("Return by episode", "", draw, height=2.6) if agent.episodes else None
    return _TEMPLATES.get_template("agent.html").render(fields=fields, history=history)


def _render(template: str, study: Study, **more: Any) -> str:
    return _TEMPLATES.get_template(template).render(
        study=study,
        headline=formats.headline(study),
        columns=formats.columns(study),
        looks=line_styles(study.settings),
        **more,
    )


def _curves(study: Study) -> Picture:
    if study.exact:
        title, caption = "Regret", f"{_BAND} Below the dashed line it is solved."
    else:
        title, caption = "Value", _BAND
    return picture(title, caption, functools.partial(plots.plot_curves, study))


def _pictures(study: Study) -> list[Picture]:
    def curves(y: str, title: str, caption: str) -> Picture:
        return picture(title, caption, functools.partial(plots.plot_curves, study, y))

    pictures = [_curves(study)]
    if study.exact:
        caption = "The share of seeds whose greedy policy is within the tolerance of the optimum."
        pictures.append(curves("solved", "Seeds solved", caption))
    pictures += [
        picture(
            "Where each seed ended",
            "A dot is a seed, and the bar is the median.",
            functools.partial(plots.plot_spread, study),
            height=max(HEIGHT, 0.7 + 0.38 * len(study.settings)),
        ),
        curves(
            "episode_return", "Return while learning", "What episodes earned, exploring included."
        ),
    ]
    pictures += [curves(name, name, _BAND) for name in study.terms.measures]
    return pictures + _schedules_over_the_budget(study) + _leading_policy(study)


def _schedules_over_the_budget(study: Study) -> list[Picture]:
    """Draw each role's schedules, if they differ and one clock serves them all."""
    terms, pictures = study.terms, []
    clock = f"per_{terms.unit[:-1]}"
    looks = line_styles(study.settings)
    for role, title in _ROLES.items():
        users = {
            schedule: names
            for (its_role, schedule), names in _schedules_in_use(study).items()
            if its_role == role
        }
        clocks = {schedule.clock for schedule in users} - {None}
        if len(clocks) != 1 or not all(schedule.storable for schedule in users):
            continue

        def draw(ax: Any, users: dict[Schedule, list[str]] = users) -> None:
            on_the_budget = any(schedule.clock == clock for schedule in users)
            plots.plot_schedules(list(users), terms.budget if on_the_budget else None, ax)
            for line, names in zip(ax.lines, users.values(), strict=True):
                line.set(**looks[names[0]])

        pictures.append(picture(title, "Each schedule, in the colour of its best setting.", draw))
    return pictures


def _leading_policy(study: Study) -> list[Picture]:
    problem, leader = study.terms.problem, study.ranking[0]
    if not problem.can_compile or problem.model is None or problem.model.grid is None:
        return []
    steps = study.figures["step"][list(study.settings).index(leader), 0, -1]
    if not isinstance(study.settings[leader], Learner) or steps > _MOST_STEPS_TO_REPEAT:
        return []
    draw = functools.partial(plots.plot_policy, study.agent(leader), problem)
    return [
        picture("The leader's policy", f"Greedy moves and values of one seed of {leader}.", draw)
    ]


def _schedules_in_use(study: Study) -> dict[tuple[str, Schedule], list[str]]:
    users: dict[tuple[str, Schedule], list[str]] = {}
    for role in _ROLES:
        for name in study.ranking:
            setting = study.settings[name]
            if isinstance(setting, Learner) and role in setting.schedules:
                users.setdefault((role, setting.schedules[role]), []).append(name)
    return users


def _audits(study: Study) -> list[dict[str, Any]]:
    entries = []
    for (role, schedule), names in _schedules_in_use(study).items():
        found = audit(schedule, role, study.terms.budget, study.terms.unit)
        entries.append(
            {
                "role": _ROLES[role],
                "schedule": repr(schedule),
                "status": _STATUS[found.converges],
                "badge": found.verdict,
                "sentences": filter(None, [found.reason, found.advice, " ".join(found.remarks)]),
                "names": names,
            }
        )
    return entries
