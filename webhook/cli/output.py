"""All that a command prints. Text from a cluster or a file stays text: no markup, no terminal escapes."""

import difflib
import json
import sys
import textwrap
from collections.abc import Iterable, Sequence

import yaml
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from webhook.cli.flags import Format
from webhook.core.values import ABSENT, Json

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_GAP = 3
_NARROWEST = 20
"""The least width into which text is wrapped."""


def safe(text: object) -> str:
    """Spell out what a terminal would act on, line breaks and bidirectional overrides included."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def line(text: object = "", style: str = "") -> None:
    console().print(Text(safe(text), style), soft_wrap=True)


def labelled(label: str, text: str, style: str = "") -> None:
    """On a terminal the text wraps beside its label. In a pipe it is one line."""
    parts = [text]
    if sys.stdout.isatty():
        width = max(console().width - cell_len(label), _NARROWEST)
        parts = textwrap.wrap(safe(text), width, break_long_words=False, break_on_hyphens=False) or [""]
    for index, part in enumerate(parts):
        line((" " * cell_len(label) if index else label) + part, style)


def note(text: object) -> None:
    """Say something beside the result, on standard error."""
    console(stderr=True).print(Text(safe(text), "yellow"), soft_wrap=True)


def error(text: object) -> None:
    console(stderr=True).print(Text.assemble(("error: ", "bold red"), safe(text)), soft_wrap=True)


def brief(value: Json, width: int = 60) -> str:
    """A value on one short line."""
    text = "<absent>" if value is ABSENT else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text if len(text) <= width else text[: width - 3] + "..."


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In a pipe each row is one line, as kubectl prints it.

    On a terminal the last column wraps. If that is not enough each row is a block: a name or a path that
    is folded into a narrow column can be neither read nor copied.
    """
    cells = [list(headings), *([safe(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) + _GAP for column in zip(*cells, strict=True)]
    terminal = sys.stdout.isatty()
    longest = max((cell_len(word) for row in cells for word in row[-1].split()), default=0)
    if terminal and sum(widths[:-1]) + max(min(widths[-1] - _GAP, _NARROWEST), longest) > console().width:
        for row in cells[1:]:
            for heading, cell in zip(headings, row, strict=True):
                labelled(heading.ljust(max(map(len, headings)) + _GAP), cell)
            line()
        return
    grid = Table.grid(padding=(0, _GAP, 0, 0))
    for _ in headings[1:]:
        grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for row in cells:
        grid.add_row(*map(Text, row), style="bold" if row is cells[0] else "")
    out = console() if terminal else Console(width=sum(widths), height=1)
    with out.capture() as drawn:
        out.print(grid)
    for each in drawn.get().splitlines():
        print(each.rstrip())


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: object, style: str | None = None) -> yaml.ScalarNode:
        lines = isinstance(value, str) and value.endswith("\n") and value.isascii()
        return super().represent_scalar(tag, value, "|" if lines else style)


def as_yaml(data: Json, sort_keys: bool = False) -> str:
    """ASCII only, so that every other character is an escape sequence of YAML's own."""
    return yaml.dump(json.loads(json.dumps(data)), Dumper=_Dumper, sort_keys=sort_keys, width=1000)


def as_line(data: Json) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=100_000, default_flow_style=True).strip()


def data(value: Json, chosen: Format) -> None:
    if chosen is Format.YAML:
        print(as_yaml(value), end="")
    else:
        print(json.dumps(value, indent=2).replace("\x7f", "\\u007f"))


def diff(before: Json, after: Json, names: tuple[str, str]) -> None:
    sides = [as_yaml(side, sort_keys=True).splitlines() for side in (before, after)]
    for text in difflib.unified_diff(sides[0], sides[1], *names, lineterm=""):
        line(text, _DIFF_STYLES.get(text[:1], ""))
