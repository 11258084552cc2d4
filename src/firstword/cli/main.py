"""The `firstword` command. Each subcommand imports its heavy parts when it runs, so that `--help` is quick."""

import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

from firstword.cli.doctor import doctor
from firstword.cli.pull import pull
from firstword.cli.say import say
from firstword.cli.serve import serve
from firstword.cli.version import version
from firstword.cli.voices import voices
from firstword.core.errors import FirstwordError

_INTERRUPTED = 128 + signal.SIGINT
_VARIABLES = "Each flag is also a variable: --models-dir is FIRSTWORD_MODELS_DIR."


def main() -> NoReturn:
    """Run a command. Whatever a user can mend comes out as one line on standard error, with a non-zero status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("firstword").setLevel(logging.INFO)
    try:
        status = build_app()(prog_name="firstword", standalone_mode=False)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except FirstwordError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    if status == _INTERRUPTED:
        # Dying of the signal stops a shell's loop too, and waits for no thread that is still inside a model.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status)


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_overview)
    for command in (serve, say, voices, pull, doctor):
        app.command(epilog=_VARIABLES)(command)
    return app


def _overview(
    context: typer.Context, show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """A self-hosted speech server for voice agents."""
    if show_version or context.invoked_subcommand is None:
        print(version() if show_version else context.get_help())
        raise typer.Exit


def _fail(message: str, status: int = 1) -> NoReturn:
    line = "".join(char if char.isprintable() else " " for char in message)
    print(f"firstword: {line}", file=sys.stderr)
    sys.exit(status)
