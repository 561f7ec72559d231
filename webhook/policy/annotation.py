"""Reading the annotations `fieldkeeper.io/keep` and `fieldkeeper.io/keep-for`, as people type them.

Fields and accounts are not checked here, since the webhook reads neither schemas nor accounts. `explain` and
`doctor` check them.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from threading import Lock

from cachetools import LRUCache, cached

from webhook.core.globs import Globs
from webhook.core.holds import KEEP, KEEP_FOR
from webhook.core.paths import Path, PathError, parse
from webhook.core.rules import CONTROLLERS, DEPLOYERS, Basis, Reading, Rule, Writer
from webhook.policy.document import suggest
from webhook.policy.kept_paths import WHOLE_SPEC, is_whole_spec, typed_path
from webhook.policy.typed import users

MAX_BYTES = 4096
MAX_PATHS = 32
_CACHED_BYTES = 1_000_000
_MAX_FAULTS = 3

_WORD = re.compile(r"""(?:\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]|[^\s,;])+""")
_COMMENT = re.compile(r"(^|\s)#.*")
_LISTED = re.compile(r"""\s*\[(?!"[^"]*"\][.\[])(.*)\]\s*""", re.DOTALL)
_ACCOUNT = re.compile(r"system:serviceaccount:[a-z0-9-]+:[a-z0-9.*-]+")
_OWN = tuple(parse(f'metadata.annotations["{key}"]') for key in (KEEP, KEEP_FOR))


def _size(reading: Reading) -> int:
    """At most the annotations' text, and some 20 bytes for each character that was parsed."""
    parsed = (len(rule.of_label) + sum(len(path.text) for path in rule.paths) for rule in reading.rules[:1])
    return MAX_BYTES + 20 * sum(parsed)


def reader(offer: Rule, writers: dict[str, Writer]) -> Callable[[str, str, str], Reading]:
    # A controller that wipes annotations would otherwise fight over these.
    guard = replace(
        offer,
        paths=_OWN,
        basis=Basis.OWNER,
        of=offer.against,
        against=offer.of[0].members or (),
        of_label=DEPLOYERS,
        against_label=CONTROLLERS,
    )

    @cached(LRUCache(_CACHED_BYTES, _size), lock=Lock())
    def read(resource: str, keep: str, keep_for: str) -> Reading:
        faults: list[str] = []
        names = words(keep_for)
        members = tuple(_members(names, writers, faults))
        paths = () if faults else tuple(dict.fromkeys(_paths(keep, resource, faults)))
        label = ", ".join(sorted(names))
        writer = Writer(f"{KEEP}={label}", members=members) if names else offer.of[0]
        rule = replace(offer, paths=paths, of=(writer,), of_label=label or CONTROLLERS)
        return Reading((rule, guard) if paths else (), tuple(faults[:_MAX_FAULTS]))

    def bounded(resource: str, keep: str, keep_for: str) -> Reading:
        if len((keep + keep_for).encode()) > MAX_BYTES:
            return Reading((), (f"it is longer than {MAX_BYTES:,} bytes, so none of it counts",))
        return read(resource, keep, keep_for)

    return bounded


def words(text: str) -> list[str]:
    """One to a line, or as a list in YAML's or JSON's form."""
    text = _COMMENT.sub("", text.removeprefix("\ufeff"))
    if listed := _LISTED.fullmatch(text):
        text = listed[1].replace('\\"', '"')
    found = (word for line in text.splitlines() for word in _WORD.findall(line) if word != "-")
    return [word[1:-1] if word[0] == word[-1] in "'\"" else word for word in found]


def _members(names: list[str], writers: dict[str, Writer], faults: list[str]) -> Iterator[Writer]:
    controllers = [name for name, writer in writers.items() if not writer.deployer]
    for name in names:
        if name in controllers:
            yield writers[name]
        elif _ACCOUNT.fullmatch(account := users([name])[0] if name else ""):
            yield Writer("", users=Globs([account]))
        else:
            hint = suggest(name, controllers)
            hint = hint if hint.endswith("?") else "write NAMESPACE/ACCOUNT, or a controller of the policy"
            faults.append(f"{KEEP_FOR} has {name[:60]!r}, so nothing is kept; {hint}")


def _paths(text: str, resource: str, faults: list[str]) -> Iterator[Path]:
    listed = words(text)
    if not 0 < len(listed) <= MAX_PATHS:
        faults.append(f"it has {len(listed)} paths; write 1 to {MAX_PATHS}, one to a line")
        return
    for word in listed:
        try:
            path = typed_path(word, resource)
        except PathError as error:
            faults.append(f"bad path {word[:80]!r}: {error}")
            continue
        if is_whole_spec(path):
            faults.append("; ".join(WHOLE_SPEC))
        yield path
