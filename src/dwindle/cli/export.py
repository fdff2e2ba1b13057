"""`dwindle export`."""

from pathlib import Path
from typing import Annotated

import typer

from dwindle.cli import options
from dwindle.cli.output import print_fields, print_json

EXAMPLE = "dwindle export agent.npz policy.csv"


def command(
    agent: Annotated[Path, typer.Argument(metavar="AGENT", help="A saved agent.")],
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="A .csv or .json file.")],
    json: options.Json = False,
) -> None:
    """Write a saved agent's policy and Q in your own labels, as CSV or JSON."""
    from dwindle.agents import Agent

    loaded = Agent.load(agent)
    loaded.export(output)
    result = {"states": len(loaded.states), "actions": len(loaded.actions), "exported": str(output)}
    if json:
        print_json(result)
    else:
        print_fields(result.items())
