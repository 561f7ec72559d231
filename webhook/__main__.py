"""The `fieldkeeper` command."""

import argparse
import sys

from webhook import __version__
from webhook.policy import PolicyError, load_policy
from webhook.server import options


def main() -> None:
    parser = argparse.ArgumentParser(prog="fieldkeeper")
    parser.add_argument("--version", action="version", version=f"fieldkeeper {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("serve", help="run the webhook")
    commands.add_parser("validate", help="check a policy file").add_argument("file")
    if sys.argv[1:2] == ["serve"]:
        chosen = options.parse(sys.argv[2:])
        from webhook.server.run import serve

        sys.exit(serve(chosen))
    file = parser.parse_args().file
    try:
        print(f"{file}: valid, {len(load_policy(file).rules)} rules")
    except (PolicyError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
