"""The options that describe a learner. `compare` takes the same ones repeated."""

from typing import Annotated, Any

import typer

LEARNER = typer.Option(
    "--learner",
    metavar="NAME",
    help="optimistic_planner (the default of train), q_learning, sarsa, expected_sarsa, "
    "double_q_learning, monte_carlo, q_probabilistic, n_step_sarsa, sarsa_lambda, q_lambda, "
    "dyna_q, prioritized_sweeping, or file.py:name.",
)
EPSILON = typer.Option("--epsilon", metavar="SCHEDULE", help="A number or a schedule for ε.")
LEARNING_RATE = typer.Option(
    "--learning-rate", metavar="SCHEDULE", help="A number or a schedule for α."
)
EXPLORATION = typer.Option(
    "--exploration", metavar="KIND", help="In place of ε: 'softmax(SCHEDULE)' or 'ucb(SCHEDULE)'."
)
INITIAL_Q = typer.Option("--initial-q", help="The value that every pair starts with.")

LearnerName = Annotated[str | None, LEARNER]
Epsilon = Annotated[str | None, EPSILON]
LearningRate = Annotated[str | None, LEARNING_RATE]
Exploration = Annotated[str | None, EXPLORATION]
InitialQ = Annotated[float | None, INITIAL_Q]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other field of the learner, as in n=4."),
]


def described(learner: Any) -> dict[str, Any]:
    """Spell out a learner for JSON, with schedules in their text form."""
    fields = {
        name: value if isinstance(value, int | float) else repr(value)
        for name, value in learner.settings().items()
    }
    return {"name": learner.name, **fields}
