"""Walking a path through the old and the new object at once, to find the units it names."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from webhook.core.digests import Digests, short_digest
from webhook.core.draft import APPEND
from webhook.core.globs import matches
from webhook.core.holds import HELD, RELEASE, Holds
from webhook.core.limits import MAX_ELEMENTS, MAX_FIELDS, TooLarge
from webhook.core.ownership import Claim
from webhook.core.pairing import pair
from webhook.core.paths import Descend, Elements, Key, Keys, Path, Step, key_of, key_token
from webhook.core.references import References, siblings
from webhook.core.values import ABSENT, Json, Location, canonical, equal

_DEEP = 32
_NEVER = 1000
"""As a count of missing parents: one of them has another type now, so it cannot be made again."""


@dataclass(slots=True)
class Field:
    """One place in both objects. A location is None where the enclosing list element is missing."""

    old: Json
    new: Json
    old_at: Location | None
    new_at: Location | None
    address: str
    next_address: str
    """The address in the new object. It differs where an element is known by its content."""
    old_missing: int = 0
    new_missing: int = 0
    """How many parents are missing."""
    claim: Claim | None = None
    """Its place in managedFields, once that has been looked up."""

    def child(self, name: str) -> "Field":
        token = key_token(name)
        address = self.address + token
        old, new = self.old, self.new
        old_map, new_map = type(old) is dict, type(new) is dict
        return Field(
            old.get(name, ABSENT) if old_map else ABSENT,
            new.get(name, ABSENT) if new_map else ABSENT,
            None if self.old_at is None else (*self.old_at, name),
            None if self.new_at is None else (*self.new_at, name),
            address,
            address if self.next_address is self.address else self.next_address + token,
            0 if old_map else self.old_missing + 1,
            0 if new_map else _missing(new, self.new_missing),
        )


def _missing(parent: Json, above: int) -> int:
    return above + 1 if parent is ABSENT or parent is None else _NEVER


class Unit(NamedTuple):
    """What is kept or replaced as one. With several fields, its values are maps of them."""

    address: str
    next_address: str
    old: Json
    new: Json
    fields: list[Field]
    path: Path
    is_reference: bool = False


class Walk:
    """Finds units. Unless `everything` is set, it skips what is unchanged and has no hold."""

    def __init__(self, holds: Holds, digests: Digests, references: References | None, everything: bool):
        self.units: list[Unit] = []
        self.ambiguous: list[str] = []
        self._holds = holds
        self._digests = digests
        self._references = references
        self._everything = everything
        self._group: list[Field] | None = None

    def follow(self, path: Path, together: int, old: Json, new: Json) -> None:
        """Add the units of one path. Fields that share its first `together` steps form one."""
        self._path, self._together, self._end = path, together, len(path.steps)
        names = path.leading_keys[: together or None]
        field = Field(old, new, (), (), "", "")
        for name in names:
            field = field.child(name)
        self._visit(field, len(names))

    def split(self, field: Field, step: Step) -> list[Unit]:
        """Return the units one step below a field."""
        self._path, self._together, self._end = Path("", (step,), (), (), ()), 0, 1
        self._visit(field, 0)
        return self.units

    def _visit(self, field: Field, depth: int, checked: bool = False) -> None:
        if self._group is None:
            wanted = checked or self._everything or field.address in self._holds.children
            if not wanted and equal(field.old, field.new):
                return
            if depth == self._together > 0:
                return self._gather(field, depth)
        if depth == self._end:
            if len(self._group or self.units) >= MAX_FIELDS:
                raise TooLarge(f"a rule has more than {MAX_FIELDS:,} fields to decide")
            return self._found(field)
        step = self._path.steps[depth]
        if type(step) is Key:
            self._visit(field.child(step.name), depth + 1)
        elif type(step) is Keys:
            for name in self._names(field):
                if matches(step.pattern, name) and name not in (HELD, RELEASE):
                    self._visit(field.child(name), depth + 1)
        elif type(step) is Descend:
            self._descend(field, depth)
        elif type(step) is Elements:
            self._elements(field, step, depth)

    def _found(self, field: Field) -> None:
        if self._group is not None:
            self._group.append(field)
        elif field.old_at is not None and field.new_at is not None:
            self.units.append(
                Unit(field.address, field.next_address, field.old, field.new, [field], self._path)
            )

    def _gather(self, field: Field, depth: int) -> None:
        if field.old_at is None or field.new_at is None:
            return
        members: list[Field] = []
        self._group, doubts = members, len(self.ambiguous)
        self._visit(field, depth)
        self._group = None
        if members and len(self.ambiguous) == doubts:
            rest = "".join(self._path.tokens[depth:])
            names = [member.address[len(field.address) :] for member in members]
            self._compound(field.address + rest, field.next_address + rest, names, members, False)

    def _compound(
        self, at: str, next_at: str, names: list[str], fields: list[Field], reference: bool
    ) -> None:
        old = {name: f.old for name, f in zip(names, fields, strict=True) if f.old is not ABSENT}
        new = {name: f.new for name, f in zip(names, fields, strict=True) if f.new is not ABSENT}
        if self._everything or at in self._holds.children or not equal(old, new):
            self.units.append(Unit(at, next_at, old or ABSENT, new or ABSENT, fields, self._path, reference))

    def _names(self, field: Field) -> dict[str, None]:
        """The keys of both maps, and those that are in neither because a held deletion is in effect."""
        names = dict.fromkeys(field.old if type(field.old) is dict else ())
        names.update(dict.fromkeys(field.new if type(field.new) is dict else ()))
        for token in self._holds.children.get(field.address, ()):
            if (name := key_of(token)) is not None:
                names[name] = None
        return names

    def _descend(self, field: Field, depth: int) -> None:
        old, new = field.old, field.new
        last = depth + 1 == self._end
        if type(old) is not dict or type(new) is not dict:
            if last or (type(old) is list and type(new) is list):
                self._visit(field, depth + 1, True)
            return
        if last and field.address in self._holds.by_address and equal(old, new):
            self._visit(field, depth + 1, True)  # The controller made this map, and it is held as one.
        names = self._names(field)
        if self._references:
            self._take_references(field, names, self._references, last)
        held = self._holds.children.get(field.address, ())
        # A comparison at each level would go through what lies at the bottom once for each.
        deep = len(field.old_at or ()) > _DEEP
        for name in names:
            if (
                self._everything
                or key_token(name) in held
                or (deep and type(old.get(name)) is type(new.get(name)) is dict)
                or not equal(old.get(name, ABSENT), new.get(name, ABSENT))
            ):
                self._descend(field.child(name), depth)

    def _take_references(
        self, field: Field, names: dict[str, None], convention: References, add: bool
    ) -> None:
        """Move each reference and its value out of `names`, into one unit."""
        old, new = field.old, field.new
        candidates = [name for name in names if convention.suffix in name]
        beside = siblings(old, new) if candidates else {}
        for name in candidates:
            value = old.get(name) or new.get(name)
            if convention.is_reference(name, value) or (not value and convention.stem(name)):
                keys = [name, *convention.value_keys(name, beside)]
                for key in keys:
                    names.pop(key, None)
                if add:
                    fields = [field.child(key) for key in keys]
                    self._compound(fields[0].address, fields[0].next_address, keys, fields, True)

    def _elements(self, field: Field, step: Elements, depth: int) -> None:
        old = field.old if type(field.old) is list else []
        new = field.new if type(field.new) is list else []
        if len(old) > MAX_ELEMENTS or len(new) > MAX_ELEMENTS:
            raise TooLarge(f"a list has more than {MAX_ELEMENTS:,} elements")
        last = depth + 1 == self._end
        old_tokens, old_keyless = _tokens(old, step)
        new_tokens, new_keyless = _tokens(new, step)
        doubled = _doubled(old_tokens) | _doubled(new_tokens)
        positions = {token: j for j, token in new_tokens.items()}
        pairs = {i: positions[t] for i, t in old_tokens.items() if t in positions and t not in doubled}
        if old_keyless and new_keyless:
            self._pair_keyless(field, depth, old_tokens, old_keyless, new_keyless, pairs)
        taken = set(pairs.values())
        # With keyless elements left over on both sides, an edit looks like a removal and an addition.
        unsure = not (old_keyless.keys() <= pairs.keys() or new_keyless.keys() <= taken)
        if (doubled or unsure) and not equal(old, new):
            self.ambiguous.append(field.address)

        found: list[tuple[int | None, int | None, str, str]] = []
        for i, token in old_tokens.items():
            j = pairs.get(i)
            if j is not None or not (unsure and i in old_keyless):
                found.append((i, j, token, token if j is None else new_tokens[j]))
        for j, token in new_tokens.items():
            if j not in taken and not (unsure and j in new_keyless):
                found.append((None, j, token, token))
        if last:
            seen = {*old_tokens.values(), *positions}
            held = self._holds.children.get(field.address, ())
            # A held deletion is in neither list. Any other hold here belongs to another path's element.
            gone = [t for t in held if t not in seen and key_of(t) is None]
            holds = [self._holds.by_address.get(field.address + token) for token in gone]
            found += [
                (None, None, t, t) for t, hold in zip(gone, holds, strict=True) if hold and not hold.stored
            ]
        for old_index, new_index, token, next_token in found:
            if token not in doubled and next_token not in doubled:
                self._visit(_element(field, old_index, new_index, token, next_token, last), depth + 1)

    def _pair_keyless(
        self,
        field: Field,
        depth: int,
        old_tokens: dict[int, str],
        old: dict[int, Json],
        new: dict[int, Json],
        pairs: dict[int, int],
    ) -> None:
        taken = set(pairs.values())
        old = {i: element for i, element in old.items() if i not in pairs}
        new = {j: element for j, element in new.items() if j not in taken}
        # An element that a controller rewrote may share nothing with its source; the hold links them.
        sources = {}
        for i in old:
            if hold := self._holds.by_address.get(field.address + old_tokens[i]):
                sources.update(dict.fromkeys(hold.displaced, i))
        for j in list(new) if sources else ():
            source = sources.get(self._digests.of(new[j]))
            if source is not None and source in old:
                pairs[source] = j
                del old[source], new[j]
        contested = []
        for step in self._path.steps[depth + 1 :]:
            if type(step) is Key:
                contested.append(step.name)
            elif type(step) is not Elements:
                break
        pairs.update(pair(old, new, tuple(contested)))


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


def _element(parent: Field, i: int | None, j: int | None, token: str, next_token: str, last: bool) -> Field:
    def locate(at: Location | None, index: int | None) -> Location | None:
        if at is None or (index is None and not last):
            return None
        return (*at, APPEND if index is None else index)

    return Field(
        ABSENT if i is None else parent.old[i],
        ABSENT if j is None else parent.new[j],
        locate(parent.old_at, i),
        locate(parent.new_at, j),
        parent.address + token,
        parent.next_address + next_token,
        0 if type(parent.old) is list else parent.old_missing + 1,
        0 if type(parent.new) is list else _missing(parent.new, parent.new_missing),
    )
