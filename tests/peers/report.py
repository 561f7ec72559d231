"""The table of outcomes."""

from tests.peers.run import Pair
from tests.peers.story import Figure


def table(pairs: list[Pair]) -> str:
    rows = [("Story", "Figure", "Without", "With", "")]
    for pair in pairs:
        name = pair[0].story.name
        for what in pair[1].figures | pair[0].figures:
            figures = [each.figures.get(what) for each in pair]
            verdict = "" if all(figure.holds for figure in figures if figure) else "FAILED"
            rows.append((name, what, *map(_cell, figures), verdict))
            name = ""
        if any(each.error for each in pair):
            rows.append(
                (name, "played to the end", *("no" if each.error else "yes" for each in pair), "FAILED")
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def errors(pairs: list[Pair]) -> list[str]:
    return [
        f"{each.story.name}, {each.side('without', 'with')} the webhook: {each.error}"
        for pair in pairs
        for each in pair
        if each.error
    ]


def _cell(figure: Figure | None) -> str:
    if figure is None:
        return "-"
    return _word(figure.got) if figure.holds else f"{_word(figure.got)} (wanted {_word(figure.wanted)})"


def _word(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)
