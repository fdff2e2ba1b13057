"""`dwindle export`."""

from pathlib import Path
from typing import Annotated

import typer

from dwindle.cli import options
from dwindle.cli.output import print_fields, print_json

EXAMPLE = "dwindle export agent.npz policy.csv"


def command(
    agent: Annotated[Path, typer.Argument(metavar="AGENT", help="A saved agent or solution.")],
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="A .csv or .json file.")],
    json: options.Json = False,
) -> None:
    """Write the policy and Q of a saved agent or solution in your own labels, as CSV or JSON."""
    loaded = options.open_saved(agent)
    loaded.export(output)
    states = None if getattr(loaded, "features", None) else len(loaded.states)
    result = {"states": states, "actions": len(loaded.actions), "exported": str(output)}
    if json:
        print_json(result)
    else:
        print_fields(item for item in result.items() if item[1] is not None)
