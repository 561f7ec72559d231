"""The commands, and how each of them ends."""

import os
import re
import sys
from typing import Annotated

import typer

from webhook import __version__
from webhook._build import BUILD
from webhook.background import Expected
from webhook.cli import _import, backfill, doctor, explain, fights, output, policies, release, review
from webhook.policy import PolicyError

app = typer.Typer(
    help="Find, explain and end fights over fields between deployers and controllers.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"fieldkeeper {__version__} ({BUILD} build)")
        raise typer.Exit


@app.callback()
def _main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    pass


def serve() -> None:
    """Run the webhook."""
    raise Expected("serve must be the first argument")


COMMANDS = (
    serve,
    policies.validate,
    fights.fights,
    review.review,
    explain.explain,
    release.release,
    backfill.backfill,
    doctor.doctor,
    policies.presets,
    policies.schema,
)
for _command in COMMANDS:
    app.command()(_command)
app.command("import")(_import.import_)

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


def run(arguments: list[str]) -> int:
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
            output.error(f"{error.format_message().removesuffix('.')} (see --help)")
        else:
            print(error.format_message())
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except PolicyError as error:
        for line in str(error).splitlines():
            output.error(line)
    except Expected as error:
        output.error(str(error))
    except OSError as error:
        output.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if os.environ.get("FIELDKEEPER_DEBUG"):
            raise
        output.error(f"internal error ({type(error).__name__}); set FIELDKEEPER_DEBUG=1 for the details")
    return 1


def complete_for_kubectl() -> None:
    """kubectl runs `kubectl_complete-fieldkeeper WORDS...` and reads candidates, then a directive."""
    *before, word = sys.argv[1:] or [""]
    commands = getattr(typer.main.get_command(app), "commands", {})
    chosen = next((commands[each] for each in before if each in commands), None)
    flags = (
        [flag for parameter in chosen.params for flag in parameter.opts if flag[0] == "-"] if chosen else []
    )
    candidates = [each for each in (flags if chosen else commands) if each.startswith(word)]
    candidates = candidates if word or not chosen else []
    print(*candidates, ":4" if candidates else ":0", sep="\n")
