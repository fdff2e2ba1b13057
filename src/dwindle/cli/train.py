"""`dwindle train`."""

import signal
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
    seed: Annotated[
        int | None, typer.Option(help="The same seed repeats a run; 0 unless set.")
    ] = None,
    env_args: options.EnvArgs = None,
    bins: options.Bins = None,
    max_episode_steps: options.MaxEpisodeSteps = None,
    masks: Annotated[
        bool | None, typer.Option(help="Use ENV's action masks, unless a resumed agent did not.")
    ] = None,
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
    if resume and seed is not None:
        raise DwindleError("a resumed agent carries on with its own random streams; drop --seed")
    seed = seed or 0
    if resume:
        agent = _resumed(resume, learner, fields)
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
        masks=agent.uses_masks if masks is None else masks,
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
    # What was learnt is shown whatever becomes of scoring, which can take a while, or fail.
    if not json:
        print_fields(_fields(agent, result), width=16)
    try:
        if not interrupted or (problem.model is not None and agent.steps > steps_before):
            score = evaluate(agent, problem, max_episode_steps=max_episode_steps, seed=seed)
            result = result | score.to_dict()
            if not json:
                print_fields(score_fields(score), width=16)
    finally:
        if json:
            print_json(result)
    if interrupted:
        raise typer.Exit(_INTERRUPTED)


def _resumed(path: Path, name: str | None, fields: dict[str, Any]) -> "Agent":
    """Load an agent and change what the options say; another learner keeps only its γ."""
    from dwindle.agents import Agent
    from dwindle.learners import make_learner

    agent = Agent.load(path)
    base = agent.learner
    if name and (named := make_learner(name, gamma=agent.gamma)).name != base.name:
        base = named
    elif name and base.name == "custom":
        fields = {"target": named.settings()["target"]} | fields
    agent.learner = make_learner(base, **fields)
    return agent


def _train(agent: "Agent", problem: Any, save: Path | None, **settings: Any) -> bool:
    """Train, save whatever was learnt, and say whether Ctrl-C cut it short."""
    steps_before = agent.steps
    interrupted = False
    # Job schedulers and `timeout` stop a run with SIGTERM.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        agent.train(problem, **settings)
    except KeyboardInterrupt:
        interrupted = True
    except Exception as error:
        if save and agent.steps > steps_before:
            agent.save(save)
            error.add_note(f"(the agent is saved in {save}, as of step {agent.steps:,})")
        raise
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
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
    loop = {True: "compiled loop", False: "stepping the environment", None: "no step taken"}
    fields = [
        ("problem", result["env"]),
        ("learner", ", ".join([agent.learner.name, *plain])),
        *((name.replace("_", " "), _fade(entry)) for name, entry in result["schedules"].items()),
        ("stopped after" if result["interrupted"] else "trained", size),
        ("states visited", f"{result['states_visited']:,} of {result['states']:,}"),
        ("steps a second", f"{result['steps_per_second']:,.0f} ({loop[result['compiled']]})"),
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
