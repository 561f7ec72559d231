"""Regular expressions and label selectors, as far as patterns with `*` can say the same."""

import re

from webhook.importers.setting import Unconvertible

_MAX_CHOICES = 64
_PART = re.compile(r"\.[*+]|\\[./-]|[\w./:@-]|\((?:\?:)?([^()]*)\)(\??)")
_TERM = re.compile(r"\s*([\w./-]+)\s*(?:==?\s*([\w.-]+)|\sin\s*\(([\w.,\s-]+)\))?\s*(?:,|$)")


def of_regex(regex: str, anchored: bool = True) -> tuple[str, ...]:
    """Inside a name a dot is taken for a dot. At the end, or after a separator, it stands for anything."""
    found: list[str] = []
    for branch in split(regex, "|"):
        start, end = anchored or branch.startswith("^"), anchored or branch.endswith("$")
        choices, rest = ["" if start else "*"], branch.removeprefix("^").removesuffix("$")
        rest = re.sub(r"(?<=[-_/])\.(?![*+])|(?<!\\)\.$", ".*", rest)
        while rest:
            if not (part := _PART.match(rest)) or len(choices) + len(found) > _MAX_CHOICES:
                raise Unconvertible(f"the regular expression {regex} says more than a pattern with * can")
            options: tuple[str, ...] = ("*",) if part[0] in (".*", ".+") else (part[0][-1],)
            if part[1] is not None:
                options = of_regex(part[1]) + (("",) if part[2] else ())
            choices, rest = [each + option for each in choices for option in options], rest[part.end() :]
        found += [re.sub(r"\*+", "*", each + ("" if end else "*")) for each in choices]
    return tuple(dict.fromkeys(found))


def of_selector(selector: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    terms, position = [], 0
    while position < len(selector.rstrip()):
        if not (term := _TERM.match(selector, position)):
            raise Unconvertible(
                f"the selector {selector} leaves objects out, and match can only take them in"
            )
        terms.append((term[1], tuple((term[2] or term[3] or "*").replace(",", " ").split())))
        position = term.end()
    return tuple(terms)


def split(text: str, separator: str) -> list[str]:
    """Split where no quote or bracket is open."""
    parts, depth, start = [], 0, 0
    for found in re.finditer(rf'"(?:[^"\\]|\\.)*"|\\.|[()\[\]]|{re.escape(separator)}', text):
        depth += (found[0] in ("(", "[")) - (found[0] in (")", "]"))
        if found[0] == separator and not depth:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]
