"""`make wheel` builds the compiled wheel. Without FIELDKEEPER_COMPILE it is pure, and needs no compiler."""

import os
from pathlib import Path

from setuptools import setup

# What runs for each review.
HOT = ["core/**/*.py", "admission/*.py", "server/reports.py", "server/reviewer.py"]
# Compiled code never gives the interpreter's lock up by itself. A long review calls these all the time, and
# so lets other threads run.
BREATHERS = ["_budget", "_memo"]
RARE = ["_coupled_fields", "_flips", "_settlement", "handback", "survey"]
RARE += ["annotations", "edits", "notes", "owned", "resolved", "reverts"]


def extensions():
    from mypyc.build import mypycify

    files = [file for pattern in HOT for file in sorted(Path("webhook").glob(pattern))]
    return mypycify(
        [str(file) for file in files if file.stem not in BREATHERS + RARE],
        opt_level=os.environ.get("MYPYC_OPT_LEVEL", "2"),
        debug_level="0",
        group_name="_fieldkeeper",
    )


setup(ext_modules=extensions() if os.environ.get("FIELDKEEPER_COMPILE") == "1" else [])
