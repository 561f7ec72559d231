"""Following a path through the stored and the sent object at once.

Elements of a list that have the same key are left alone. Elements that lack their keys are paired by
content.
"""

from collections import Counter
from typing import NamedTuple

from webhook.core.digests import short_digest
from webhook.core.draft import APPEND
from webhook.core.globs import matches
from webhook.core.holds import HELD, RELEASE, Hold
from webhook.core.limits import MAX_ELEMENTS, MAX_FIELDS, TooLarge
from webhook.core.lists import pair
from webhook.core.managed_fields import FieldPath, Steps
from webhook.core.paths import Descend, Elements, Key, Keys, Path, Step, key_of, key_token
from webhook.core.references import References, siblings
from webhook.core.review import Review
from webhook.core.rules import Rule
from webhook.core.values import ABSENT, Json, Location, canonical, equal

_DEEP = 32
_NEVER = 1000
"""As a count of missing parents: one of them has another type now, so it cannot be made again."""


class Part(NamedTuple):
    """One place in both objects. A location is None where the enclosing list element is missing."""

    live: Json
    sent: Json
    live_at: Location | None
    sent_at: Location | None
    address: str = ""
    next_address: str = ""
    """The address in the sent object. It differs where an element is known by its content."""
    live_missing: int = 0
    sent_missing: int = 0
    """How many parents are missing."""
    path: FieldPath = FieldPath(())
    name: str = ""
    """Its key in the values of a field that has several parts."""

    def child(self, name: str) -> "Part":
        token = key_token(name)
        address, live, sent = self.address + token, self.live, self.sent
        live_map, sent_map = type(live) is dict, type(sent) is dict
        return Part(
            live.get(name, ABSENT) if live_map else ABSENT,
            sent.get(name, ABSENT) if sent_map else ABSENT,
            None if self.live_at is None else (*self.live_at, name),
            None if self.sent_at is None else (*self.sent_at, name),
            address,
            address if self.next_address is self.address else self.next_address + token,
            0 if live_map else self.live_missing + 1,
            0 if sent_map else _missing(sent, self.sent_missing),
        )


def _missing(parent: Json, above: int) -> int:
    return above + 1 if parent is ABSENT or parent is None else _NEVER


class Field(NamedTuple):
    """What stands at the end of a rule's path, and is kept or replaced as one."""

    rule: Rule
    path: Path
    address: str
    next_address: str
    live: Json
    sent: Json
    parts: tuple[Part, ...]
    """Several under `together`, and for a reference with its value."""
    differs: bool
    """The sent value is not the live one. That is so for a revert too."""
    is_reference: bool = False
    hold: Hold | None = None

    @property
    def steps(self) -> set[Steps]:
        """Where managedFields has it."""
        return {part.path.steps for part in self.parts}

    @property
    def in_atomic_value(self) -> bool:
        return not all(part.path.exact for part in self.parts)


def joined(parts: tuple[Part, ...], values: list[Json]) -> Json:
    """Return the value of a field whose parts have these."""
    if not parts[0].name:
        return values[0]
    return {
        part.name: value for part, value in zip(parts, values, strict=True) if value is not ABSENT
    } or ABSENT


class Walk:
    """Finds fields. Unless `everything` is set, it skips what is unchanged and has no hold."""

    def __init__(self, review: Review, rule: Rule, sent: Json, everything: bool) -> None:
        self.fields: list[Field] = []
        self.ambiguous: list[str] = []
        self._review, self._rule, self._sent, self._everything = review, rule, sent, everything
        self._holds, self._addresses = review.holds.holds, review.addresses
        self._group: list[Part] | None = None

    def follow(self, path: Path) -> None:
        """Add the fields of one path. Parts that share the rule's `together` form one."""
        self._path, self._together, self._end = path, self._rule.together, len(path.steps)
        names = path.leading_keys[: self._together or None]
        part = Part(self._review.stored, self._sent, (), ())
        for name in names:
            part = part.child(name)
        self._visit(part, len(names))

    def split(self, part: Part, step: Step) -> list[Field]:
        """Return the fields one step below a part."""
        self._path, self._together, self._end = Path("", (step,), (), (), ()), 0, 1
        self._visit(part, 0)
        return self.fields

    def _visit(self, part: Part, depth: int, checked: bool = False) -> None:
        if self._group is None:
            wanted = checked or self._everything or part.address in self._addresses
            if not wanted and equal(part.live, part.sent):
                return
            if depth == self._together > 0:
                return self._gather(part, depth)
        if depth == self._end:
            if len(self._group or self.fields) >= MAX_FIELDS:
                raise TooLarge(f"a rule has more than {MAX_FIELDS:,} fields to decide")
            return self._found(part)
        step = self._path.steps[depth]
        if type(step) is Key:
            self._visit(part.child(step.name), depth + 1)
        elif type(step) is Keys:
            for name in self._names(part):
                if matches(step.pattern, name) and name not in (HELD, RELEASE):
                    self._visit(part.child(name), depth + 1)
        elif type(step) is Descend:
            self._descend(part, depth)
        elif type(step) is Elements:
            self._elements(part, step, depth)

    def _found(self, part: Part) -> None:
        if self._group is not None:
            self._group.append(part)
        elif part.live_at is not None and part.sent_at is not None:
            self._add(part.address, part.next_address, [part], [""])

    def _gather(self, part: Part, depth: int) -> None:
        if part.live_at is None or part.sent_at is None:
            return
        members: list[Part] = []
        self._group, doubts = members, len(self.ambiguous)
        self._visit(part, depth)
        self._group = None
        if members and len(self.ambiguous) == doubts:
            rest = "".join(self._path.tokens[depth:])
            names = [member.address[len(part.address) :] for member in members]
            self._add(part.address + rest, part.next_address + rest, members, names)

    def _add(
        self, at: str, next_at: str, found: list[Part], names: list[str], reference: bool = False
    ) -> None:
        wanted = self._everything or at in self._addresses
        if not wanted and all(equal(part.live, part.sent) for part in found):
            return
        parts = tuple(
            Part(*part[:-2], self._locate(part), name) for part, name in zip(found, names, strict=True)
        )
        live, sent = (
            joined(parts, [part.live for part in parts]),
            joined(parts, [part.sent for part in parts]),
        )
        differs = not self._review.digests.same(live, sent)
        if differs or wanted:
            self.fields.append(
                Field(self._rule, self._path, at, next_at, live, sent, parts, differs, reference)
            )

    def _locate(self, part: Part) -> FieldPath:
        if part.live_at is not None and (part.live is not ABSENT or part.sent_at is None):
            return self._review.managed.locate(self._review.stored, part.live_at)
        return self._review.managed.locate(self._sent, part.sent_at or ())

    def _names(self, part: Part) -> dict[str, None]:
        """The keys of both maps, and those that are in neither because a held deletion is in effect."""
        names = dict.fromkeys(part.live if type(part.live) is dict else ())
        names.update(dict.fromkeys(part.sent if type(part.sent) is dict else ()))
        for token in self._addresses.get(part.address, ()):
            if (name := key_of(token)) is not None:
                names[name] = None
        return names

    def _descend(self, part: Part, depth: int) -> None:
        live, sent = part.live, part.sent
        last = depth + 1 == self._end
        if type(live) is not dict or type(sent) is not dict:
            if last or (type(live) is list and type(sent) is list):
                self._visit(part, depth + 1, True)
            return
        if last and part.address in self._holds and equal(live, sent):
            self._visit(part, depth + 1, True)  # The controller made this map, and it is held as one.
        names = self._names(part)
        if self._rule.references:
            self._take_references(part, names, self._rule.references, last)
        held = self._addresses.get(part.address, ())
        # A comparison at each level would go through what lies at the bottom once for each.
        deep = len(part.live_at or ()) > _DEEP
        for name in names:
            if (
                self._everything
                or (held and key_token(name) in held)
                or (deep and type(live.get(name)) is type(sent.get(name)) is dict)
                or not equal(live.get(name, ABSENT), sent.get(name, ABSENT))
            ):
                self._descend(part.child(name), depth)

    def _take_references(self, part: Part, names: dict[str, None], convention: References, add: bool) -> None:
        """Move each reference and its value out of `names`, into one field."""
        live, sent = part.live, part.sent
        candidates = [name for name in names if convention.suffix in name]
        beside = siblings(live, sent) if candidates else {}
        for name in candidates:
            value = live.get(name) or sent.get(name)
            if convention.is_reference(name, value) or (not value and convention.stem(name)):
                keys = [name, *convention.value_keys(name, beside)]
                for key in keys:
                    names.pop(key, None)
                if add:
                    parts = [part.child(key) for key in keys]
                    self._add(parts[0].address, parts[0].next_address, parts, keys, True)

    def _elements(self, part: Part, step: Elements, depth: int) -> None:
        live = part.live if type(part.live) is list else []
        sent = part.sent if type(part.sent) is list else []
        if len(live) > MAX_ELEMENTS or len(sent) > MAX_ELEMENTS:
            raise TooLarge(f"a list has more than {MAX_ELEMENTS:,} elements")
        last = depth + 1 == self._end
        live_tokens, live_keyless = _tokens(live, step)
        sent_tokens, sent_keyless = _tokens(sent, step)
        doubled = _doubled(live_tokens) | _doubled(sent_tokens)
        positions = {token: j for j, token in sent_tokens.items()}
        pairs = {i: positions[t] for i, t in live_tokens.items() if t in positions and t not in doubled}
        if live_keyless and sent_keyless:
            self._pair_keyless(part, depth, live_tokens, live_keyless, sent_keyless, pairs)
        taken = set(pairs.values())
        # With keyless elements left over on both sides, an edit looks like a removal and an addition.
        unsure = not (live_keyless.keys() <= pairs.keys() or sent_keyless.keys() <= taken)
        if (doubled or unsure) and not equal(live, sent):
            self.ambiguous.append(part.address)

        found: list[tuple[int | None, int | None, str, str]] = []
        for i, token in live_tokens.items():
            j = pairs.get(i)
            if j is not None or not (unsure and i in live_keyless):
                found.append((i, j, token, token if j is None else sent_tokens[j]))
        for j, token in sent_tokens.items():
            if j not in taken and not (unsure and j in sent_keyless):
                found.append((None, j, token, token))
        if last:
            seen = {*live_tokens.values(), *positions}
            held = self._addresses.get(part.address, ())
            # A held deletion is in neither list. Any other hold here belongs to another path's element.
            gone = [t for t in held if t not in seen and key_of(t) is None and step.selects(t)]
            holds = [self._holds.get(part.address + token) for token in gone]
            found += [
                (None, None, t, t) for t, hold in zip(gone, holds, strict=True) if hold and not hold.stored
            ]
        for live_index, sent_index, token, next_token in found:
            if token not in doubled and next_token not in doubled:
                self._visit(_element(part, live_index, sent_index, token, next_token, last), depth + 1)

    def _pair_keyless(
        self,
        part: Part,
        depth: int,
        live_tokens: dict[int, str],
        live: dict[int, Json],
        sent: dict[int, Json],
        pairs: dict[int, int],
    ) -> None:
        taken = set(pairs.values())
        live = {i: element for i, element in live.items() if i not in pairs}
        sent = {j: element for j, element in sent.items() if j not in taken}
        # An element that a controller rewrote may share nothing with its source; the hold links them.
        sources = {}
        for i in live:
            if hold := self._holds.get(part.address + live_tokens[i]):
                sources.update(dict.fromkeys(hold.gits_last, i))
        for j in list(sent) if sources else ():
            source = sources.get(self._review.digests.of(sent[j]))
            if source is not None and source in live:
                pairs[source] = j
                del live[source], sent[j]
        contested = []
        for step in self._path.steps[depth + 1 :]:
            if type(step) is Key:
                contested.append(step.name)
            elif type(step) is not Elements:
                break
        pairs.update(pair(live, sent, tuple(contested)))


def _tokens(elements: list[Json], step: Elements) -> tuple[dict[int, str], dict[int, Json]]:
    """Return the token of each selected element, and the elements that have only their content."""
    tokens, keyless = {}, {}
    for index, element in enumerate(elements):
        token = step.identify(element)
        if token == "":
            token = f"[#{short_digest(canonical(element), 6)}]"
            keyless[index] = element
        if token is not None:
            tokens[index] = token
    return tokens, keyless


def _doubled(tokens: dict[int, str]) -> set[str]:
    if len(set(tokens.values())) == len(tokens):
        return set()
    return {token for token, count in Counter(tokens.values()).items() if count > 1}


def _element(parent: Part, i: int | None, j: int | None, token: str, next_token: str, last: bool) -> Part:
    def locate(at: Location | None, index: int | None) -> Location | None:
        if at is None or (index is None and not last):
            return None
        return (*at, APPEND if index is None else index)

    return Part(
        ABSENT if i is None else parent.live[i],
        ABSENT if j is None else parent.sent[j],
        locate(parent.live_at, i),
        locate(parent.sent_at, j),
        parent.address + token,
        parent.next_address + next_token,
        0 if type(parent.live) is list else parent.live_missing + 1,
        0 if type(parent.sent) is list else _missing(parent.sent, parent.sent_missing),
    )
