"""The `fieldkeeper` command."""

import sys


def main() -> None:
    # The server has its own flags, so that the command-line library stays out of its memory.
    if sys.argv[1:2] == ["serve"]:
        from webhook.server.options import parse

        options = parse(sys.argv[2:])
        from webhook.server.run import serve

        sys.exit(serve(options))
    from webhook.cli.app import run

    sys.exit(run(sys.argv[1:]))


if __name__ == "__main__":
    main()
