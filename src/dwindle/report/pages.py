"""What goes into a study's report and its notebook view. Jinja escapes all of the user's text."""

import functools
import importlib.metadata
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.axes import Axes

from dwindle import plots
from dwindle.files import REPORT, PathLike, check_writable, replacing
from dwindle.learners import Learner
from dwindle.plots.style import line_styles
from dwindle.report.figures import HEIGHT, Picture, picture
from dwindle.schedules import Schedule
from dwindle.schedules.convergence import audit
from dwindle.studies import Study, formats

_ROLES = {"learning_rate": "Learning rate α", "epsilon": "Exploration ε"}
_STATUS = {True: "yes", False: "no", None: "unknown"}
_BAND = "The line is the median seed, and the band holds the middle half."
# The picture of a policy needs one run trained again.
_MOST_STEPS_TO_REPEAT = 10**7
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("dwindle.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(study: Study, path: PathLike) -> Path:
    """Write the study as one HTML file that needs no network and runs no script."""
    target = check_writable(path, REPORT)
    page = _render(
        "report.html",
        study,
        glossary=formats.glossary(study),
        pictures=_pictures(study),
        audits=_audits(study),
        version=importlib.metadata.version("dwindle"),
    )
    with replacing(target, REPORT) as file:
        file.write(page.encode(errors="backslashreplace"))
    return target


def study_html(study: Study) -> str:
    """Show the verdict, the table and the curves, for a notebook."""
    return _render("study.html", study, curves=_curves(study))


def _render(template: str, study: Study, **more: Any) -> str:
    return TEMPLATES.get_template(template).render(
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
        title, caption = study.final_score.replace("_", " ").capitalize(), _BAND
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
    pictures += [curves(name, name, _BAND) for name in study.design.measures]
    return pictures + _schedule_pictures(study) + _leading_policy(study)


def _schedule_pictures(study: Study) -> list[Picture]:
    """Draw a picture for each role and clock in use, with that role's constants beside."""
    design, looks = study.design, line_styles(study.settings)
    in_use = {key: names for key, names in _schedules_in_use(study).items() if key[1].storable}

    def draw(role: str, clock: str, ax: Axes) -> None:
        shown = [one for its, one in in_use if its == role and one.clock in (clock, None)]
        plots.plot_schedules(
            shown, design.budget if clock == f"per_{design.unit[:-1]}" else None, ax
        )
        for line, schedule in zip(ax.lines, shown, strict=True):
            line.set(**looks[in_use[role, schedule][0]])

    return [
        picture(
            f"{_ROLES[role]}, {clock.replace('_', ' ')}",
            "Each schedule has the colour of its best setting.",
            functools.partial(draw, role, clock),
        )
        for role, clock in dict.fromkeys((role, one.clock) for role, one in in_use)
        if clock is not None
    ]


def _leading_policy(study: Study) -> list[Picture]:
    problem, leader = study.design.problem, study.ranking[0]
    if (
        problem.is_watched
        or problem.features
        or problem.model is None
        or problem.model.grid is None
    ):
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
        found = audit(schedule, role, study.design.budget, study.design.unit)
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
