"""The commands, and how each of them ends."""

import os
import re
import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

from webhook import __version__
from webhook.background import Expected
from webhook.policy import PolicyError

_COMMANDS = {
    "serve": "serve:serve",
    "validate": "policies:validate",
    "fights": "fights:fights",
    "review": "review:review",
    "explain": "explain:explain",
    "hold": "hold:hold",
    "release": "release:release",
    "backfill": "backfill:backfill",
    "doctor": "doctor:doctor",
    "presets": "policies:presets",
    "schema": "policies:schema",
    "import": "importing:import_",
}


def load(first: str = "") -> typer.Typer:
    """If the first argument is a command, load no other: the server has no use for their libraries."""
    app = typer.Typer(
        help="Find, explain and end fights over fields between deployers and controllers.",
        callback=_main,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [first] if first in _COMMANDS else _COMMANDS:
        app.command(name)(resolve_name(f"webhook.cli.{_COMMANDS[name]}"))
    return app


def _version(wanted: bool) -> None:
    if wanted:
        print(f"fieldkeeper {__version__}")
        raise typer.Exit


def _main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    pass


_TAKE_A_VALUE = ("--kubeconfig", "--context", "-n", "--namespace", "-o", "--output")


def _respelled(arguments: list[str]) -> list[str]:
    """Turn kubectl's spellings into the library's, which would read `-n=shop` as the namespace `=shop`."""
    words = []
    for word in arguments:
        if re.match(r"-[nodf]=", word):
            words += word.split("=", 1)
        elif word in ("--dry-run=server", "--dry-run=client"):
            words.append("--dry-run")
        elif word != "--dry-run=none":
            words.append(word)
    return [*words[1:], "--help"] if words[:1] == ["help"] else words


def _command_first(arguments: list[str]) -> list[str]:
    """kubectl takes its flags before the command too."""
    index = 0
    while index < len(arguments) and arguments[index].startswith("-"):
        index += 2 if arguments[index] in _TAKE_A_VALUE else 1
    if index >= len(arguments):
        return arguments
    return [arguments[index], *arguments[:index], *arguments[index + 1 :]]


def _error(text: str) -> None:
    from webhook.cli import output  # It brings rich, which a running server can do without.

    output.error(text)


def run(app: typer.Typer, arguments: list[str]) -> int:
    """Run a command and return its exit status. A failure is one line, never a traceback."""
    try:
        try:
            status = app(
                _command_first(_respelled(arguments)), prog_name="fieldkeeper", standalone_mode=False
            )
        finally:
            sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except typer.Abort:
        return 130
    except typer.TyperException as error:
        if arguments:
            _error(f"{error.format_message().removesuffix('.')} (see --help)")
        else:
            print(error.format_message())
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except PolicyError as error:
        for line in str(error).splitlines():
            _error(line)
    except Expected as error:
        _error(str(error))
    except OSError as error:
        _error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("FIELDKEEPER_DEBUG"):
            raise
        _error(f"internal error ({type(error).__name__}); set FIELDKEEPER_DEBUG=1 for the details")
    return 1


def complete_for_kubectl() -> None:
    """kubectl runs `kubectl_complete-fieldkeeper WORDS...` and reads candidates, then a directive."""
    *before, word = sys.argv[1:] or [""]
    commands = getattr(typer.main.get_command(load()), "commands", {})
    chosen = next((commands[each] for each in before if each in commands), None)
    flags = (
        [flag for parameter in chosen.params for flag in parameter.opts if flag[0] == "-"] if chosen else []
    )
    candidates = [each for each in (flags if chosen else commands) if each.startswith(word)]
    candidates = candidates if word or not chosen else []
    print(*candidates, ":4" if candidates else ":0", sep="\n")
