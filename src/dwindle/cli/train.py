"""`dwindle train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dwindle.cli import learner_options, options
from dwindle.cli.evaluate import score_fields
from dwindle.cli.output import number, print_fields, print_json
from dwindle.errors import DwindleError
from dwindle.files import check_writable

if TYPE_CHECKING:
    from dwindle.agents import Agent

EXAMPLE = (
    "dwindle train Taxi-v4 --epsilon stretched_exponential_decay "
    "--learning-rate 'polynomial_decay(1, 0.6)' --episodes 20000"
)
_DEFAULT_STEPS = 200_000
_INTERRUPTED = 130


def command(
    env: options.Env,
    learner: learner_options.LearnerName = None,
    epsilon: learner_options.Epsilon = None,
    learning_rate: learner_options.LearningRate = None,
    exploration: learner_options.Exploration = None,
    initial_q: learner_options.InitialQ = None,
    gamma: options.Gamma = None,
    settings: learner_options.Settings = None,
    steps: options.Steps = None,
    episodes: options.Episodes = None,
    seed: options.Seed = 0,
    env_args: options.EnvArgs = None,
    bins: options.Bins = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    masks: options.Masks = True,
    exploring_starts: options.ExploringStarts = False,
    compiled: Annotated[
        bool | None, typer.Option("--compiled/--stepped", help="Insist on one of the two loops.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Save the agent, also if stopped.")] = None,
    checkpoint_every: Annotated[
        int | None,
        typer.Option(parser=options.count, metavar="N", help="Also save every N of the budget."),
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="Carry on from a saved agent.")] = None,
    json: options.Json = False,
) -> None:
    """Train an agent and score its greedy policy. The budget is 200,000 steps unless set."""
    from dwindle.agents import Agent
    from dwindle.learners import make_learner
    from dwindle.scoring import evaluate

    if save:
        check_writable(save)
    elif checkpoint_every is not None:
        raise DwindleError("--checkpoint-every needs --save FILE")
    fields = {
        "gamma": gamma,
        "epsilon": epsilon,
        "learning_rate": learning_rate,
        "exploration": exploration,
        "initial_q": initial_q,
    } | options.named_values("--set", settings)
    problem = options.open_problem(env, env_args, bins)
    if resume:
        agent = Agent.load(resume)
        if learner:
            fields["gamma"] = agent.gamma if fields["gamma"] is None else fields["gamma"]
        agent.learner = make_learner(learner or agent.learner, **fields)
    else:
        recipe = make_learner(learner, **fields)
        agent = Agent(recipe, problem.state_index, problem.action_index, seed=seed)

    steps_before = agent.steps
    interrupted = _train(
        agent,
        problem,
        save,
        steps=_DEFAULT_STEPS if steps is None and episodes is None else steps,
        episodes=episodes,
        max_episode_steps=max_episode_steps,
        masks=masks,
        exploring_starts=exploring_starts,
        compiled=compiled,
        every=checkpoint_every,
        callback=None if save is None or checkpoint_every is None else lambda now: now.save(save),
    )

    from dwindle.agents.summary import summarise

    result = {
        "env": problem.name,
        "learner": learner_options.described(agent.learner),
        "seed": None if resume else seed,
        **summarise(agent),
        "steps_per_second": (agent.steps - steps_before) / agent.seconds if agent.seconds else 0.0,
        "interrupted": interrupted,
        "saved": save and str(save),
    }
    # What was learnt is shown first: scoring a large model can take a while, or fail.
    if not json:
        print_fields(_fields(agent, result), width=16)
    score = evaluate(agent, problem, max_episode_steps=max_episode_steps, seed=seed)
    if json:
        print_json(score.to_dict() | {"sampled_episodes": score.episodes} | result)
    else:
        print_fields(score_fields(score), width=16)
    if interrupted:
        raise typer.Exit(_INTERRUPTED)


def _train(agent: "Agent", problem: Any, save: Path | None, **settings: Any) -> bool:
    """Train, save whatever was learnt, and say whether Ctrl-C cut it short."""
    steps_before = agent.steps
    interrupted = False
    try:
        agent.train(problem, **settings)
    except KeyboardInterrupt:
        interrupted = True
    except Exception as error:
        if save and agent.steps > steps_before:
            agent.save(save)
            error.add_note(f"(the agent is saved in {save}, as of step {agent.steps:,})")
        raise
    if save and (agent.steps > steps_before or not interrupted):
        agent.save(save)
    return interrupted


def _fields(agent: "Agent", result: dict[str, Any]) -> list[tuple[str, Any]]:
    size = f"{result['steps']:,} steps, {result['episodes']:,} episodes"
    if result["episodes_cut_off"]:
        size += f" ({result['episodes_cut_off']:,} cut off by the time limit)"
    plain = [
        f"{name}={number(value)}"
        for name, value in agent.learner.settings().items()
        if isinstance(value, int | float)
    ]
    loop = "compiled loop" if result["compiled"] else "stepping the environment"
    fields = [
        ("problem", result["env"]),
        ("learner", ", ".join([agent.learner.name, *plain])),
        *((name.replace("_", " "), _fade(entry)) for name, entry in result["schedules"].items()),
        ("stopped after" if result["interrupted"] else "trained", size),
        ("states visited", f"{result['states_visited']:,} of {result['states']:,}"),
        ("steps a second", f"{result['steps_per_second']:,.0f} ({loop})"),
    ]
    return [*fields, ("saved", result["saved"])] if result["saved"] else fields


def _fade(entry: dict[str, Any]) -> str:
    if entry["clock"] is None:
        return str(entry["schedule"])
    text = f"{entry['schedule']}, reached {entry['reached']:.3g}"
    if entry["clock"] in ("per_state", "per_pair"):
        kind = entry["clock"].removeprefix("per_")
        text += f" ({entry['reached_at_median']:.3g} in the median {kind})"
    return text
