"""The `dwindle` command. Each subcommand imports its heavy libraries only when it runs."""

import sys

import typer

from dwindle.cli import compare, evaluate, export, fit, play, schedule, solve, train, tune
from dwindle.errors import DwindleError

app = typer.Typer(
    help="Tabular reinforcement learning, built around schedules.",
    epilog="Example: dwindle train Taxi-v4 --episodes 5000",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (compare, train, tune, solve, evaluate, play, fit, export, schedule):
    name = module.__name__.rpartition(".")[2]
    app.command(name, epilog=f"Example: {module.EXAMPLE}")(module.command)


def main(arguments: list[str] | None = None) -> int:
    """Run the command and return its exit status: 2 for a user's mistake, 130 after Ctrl-C."""
    try:
        return int(app(arguments, prog_name="dwindle", standalone_mode=False) or 0)
    except typer.TyperException as error:
        return _refuse(error.format_message())
    except (DwindleError, OSError) as error:
        return _refuse(str(error))


def _refuse(message: str) -> int:
    if message:
        print("dwindle:", " ".join(message.split()), file=sys.stderr)
    return 2
