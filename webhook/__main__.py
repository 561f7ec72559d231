"""The `fieldkeeper` command."""

import gc
import sys
from importlib.util import find_spec, module_from_spec


def _spare_memory() -> None:
    """These packages import all their modules, with requests, OAuth and WebSockets. Leave them bare."""
    for name in ("kubernetes", "kubernetes.config", "kubernetes.utils"):
        if name not in sys.modules and (spec := find_spec(name)):
            sys.modules[name] = module_from_spec(spec)


def main() -> None:
    _spare_memory()
    # A short command would spend a third of its time looking for garbage among its modules.
    gc.disable()
    from webhook.cli.app import load, run

    app = load(*sys.argv[1:2])
    gc.freeze()
    gc.enable()
    sys.exit(run(app, sys.argv[1:]))


if __name__ == "__main__":
    main()
