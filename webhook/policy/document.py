"""A policy's YAML as plain data that remembers its lines, and errors that point at them."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

import yaml
from yaml.reader import ReaderError

from webhook.core.values import ABSENT, Json, Location, lookup

MAX_BYTES = 1024 * 1024
"""What a ConfigMap can hold."""
MAX_NODES = 200_000
"""After aliases are expanded; a policy of MAX_BYTES without aliases has fewer."""
MAX_DEPTH = 32

_TAG = "tag:yaml.org,2002:"


class Problem(NamedTuple):
    line: int
    rule: str
    cause: str
    suggestion: str


def describe(source: str, problem: Problem) -> str:
    rule = f"rule {problem.rule!r}: " if problem.rule else ""
    return f"{source}: line {problem.line}: {rule}{problem.cause}; {problem.suggestion}"


class PolicyError(ValueError):
    def __init__(self, source: str, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(describe(source, problem) for problem in self.problems))


def suggest(word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    close = get_close_matches(word.lower(), [choice.lower() for choice in known], n=1)
    if close:
        return f"did you mean {next(choice for choice in known if choice.lower() == close[0])!r}?"
    return f"use one of: {', '.join(known)}"


class Document:
    """Scalars follow YAML 1.2, not PyYAML's 1.1: `on`, `no` and dates stay strings."""

    def __init__(self, content: str | bytes, source: str) -> None:
        self.source = source
        self._lines: dict[Location, int] = {}
        self._found: list[tuple[Location, int | None, str, str]] = []
        self.remarks: list[tuple[Location, str, str]] = []
        self._nodes = 0
        self.data: Json = None
        self.data = self._read(self._compose(content), ())
        self.check()

    def complain(self, at: Location, cause: str, suggestion: str, line: int | None = None) -> None:
        self._found.append((at, line, cause, suggestion))

    def remark(self, at: Location, cause: str, suggestion: str) -> None:
        """Note what loads, but is unlikely to be meant."""
        self.remarks.append((at, cause, suggestion))

    def enter(self, at: Location, defaults: dict[str, Json]) -> None:
        """Make the mapping at a place the document."""
        inner = lookup(self.data, at)
        self.data = (
            defaults if inner in (None, ABSENT) else defaults | inner if type(inner) is dict else inner
        )
        self._lines = {to[len(at) :]: line for to, line in self._lines.items() if to[: len(at)] == at}

    def check(self) -> None:
        """Raise all that was complained of."""
        if self._found:
            problems = [
                Problem(line or self.line_of(at), self.rule_at(at), *why) for at, line, *why in self._found
            ]
            raise PolicyError(self.source, problems)

    def line_of(self, at: Location) -> int:
        return next((self._lines[at[:n]] for n in range(len(at), -1, -1) if at[:n] in self._lines), 1)

    def rule_at(self, at: Location) -> str:
        if len(at) < 2 or at[0] != "rules" or not isinstance(at[1], int):
            return ""
        name = lookup(self.data, (*at[:2], "name"))
        return name if isinstance(name, str) and name else f"#{at[1] + 1}"

    def refusal(self, line: int, cause: str, suggestion: str) -> PolicyError:
        return PolicyError(self.source, [Problem(line, "", cause, suggestion)])

    def _compose(self, content: str | bytes) -> yaml.Node:
        data = content.encode(errors="replace") if isinstance(content, str) else content
        if len(data) > MAX_BYTES:
            raise self.refusal(1, "the policy is larger than 1 MiB", "name several resources in one rule")
        try:
            nodes = [node for node in yaml.compose_all(data, yaml.SafeLoader) if node.tag != _TAG + "null"]
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            cause = f"bad YAML: {error.problem or error.context}"
            hint = "indent with spaces, and quote a value that starts with * or holds brackets"
            if "\xa0".encode() in data:
                hint = "it has no-break spaces, as from a web page: replace them with plain ones"
            raise self.refusal(mark.line + 1 if mark else 1, cause, hint) from None
        except ReaderError as error:
            if error.encoding != "unicode":
                line = data.count(b"\n", 0, error.position) + 1
                raise self.refusal(line, "the text is not UTF-8", "save it as UTF-8") from None
            line = data.decode(errors="replace").count("\n", 0, error.position) + 1
            raise self.refusal(line, "the text has a control character", "remove it") from None
        except (ValueError, OverflowError):
            raise self.refusal(1, "bad YAML: an escape or a version is out of range", "correct it") from None
        except RecursionError:
            raise self.refusal(1, "the YAML is nested too deeply", "check its brackets") from None
        return self.only_document(nodes)

    def only_document(self, nodes: list[yaml.Node]) -> yaml.Node:
        if not nodes:
            raise self.refusal(
                1, "the policy is empty", "start with apiVersion: fieldkeeper.io/v1 and kind: Policy"
            )
        if len(nodes) > 1:
            raise self.refusal(
                nodes[1].start_mark.line + 1, "a second document starts", "a policy is one document"
            )
        return nodes[0]

    def _read(self, node: yaml.Node, at: Location) -> Json:
        line = self._lines.setdefault(at, node.start_mark.line + 1)
        self._nodes += 1
        if self._nodes > MAX_NODES or len(at) > MAX_DEPTH:
            raise self.refusal(
                line, "the YAML is too large or too deep once aliases are expanded", "use fewer"
            )
        if isinstance(node, yaml.SequenceNode):
            return [self._read(item, (*at, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, at)
        return _scalar(node)

    def _mapping(self, node: yaml.MappingNode, at: Location) -> dict[str, Json]:
        own: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                self.complain(at, "a key is not plain text", "quote it", line)
            elif key.tag == _TAG + "merge":
                bases = self._read(value, (*at, "<<"))
                for base in bases if isinstance(bases, list) else [bases]:
                    if not isinstance(base, dict):
                        raise self.refusal(
                            line, "<< merges something that is not a mapping", "merge a mapping"
                        )
                    merged = base | merged
            elif key.value in own:
                hint = f"merge it with the one on line {self._lines[(*at, key.value)]}"
                self.complain(at, f"duplicate key {key.value!r}", hint, line)
            else:
                self._lines[(*at, key.value)] = line
                own[key.value] = self._read(value, (*at, key.value))
        return merged | own


def _scalar(node: yaml.Node) -> Json:
    text: str = node.value
    if node.tag == _TAG + "null":
        return None
    if node.tag == _TAG + "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    plain = text.removeprefix("-")
    if node.tag == _TAG + "int" and plain.isdecimal() and len(plain) < 19 and str(int(text)) == text:
        return int(text)
    return text
