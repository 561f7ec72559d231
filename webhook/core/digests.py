"""Comparing an object's values with each other, and with the digests in its holds."""

from binascii import b2a_base64
from hashlib import blake2b

from webhook.core.pairing import pair
from webhook.core.values import ABSENT, Json, Leaf, canonical, equal, is_empty, leaves, without_empties

_MARK = 4
_MAX_SHAPE_LEAVES = 128
"""Beyond this a hold has no shape, and only an exact revert is recognised."""


def short_digest(data: bytes, size: int) -> str:
    return b2a_base64(blake2b(data, digest_size=size).digest(), newline=False).decode()


class Digests:
    """Digests are salted with the object's uid, so holds copied to another object are void.

    Built-in kinds pass through Go types, which lose the difference between empty, null and absent.
    """

    __slots__ = ("_built_in", "_salt")

    def __init__(self, uid: str, built_in: bool) -> None:
        self._salt = uid.encode()
        self._built_in = built_in

    def absent(self, value: Json) -> bool:
        return is_empty(value) if self._built_in else value is ABSENT

    def same(self, a: Json, b: Json) -> bool:
        if equal(a, b):
            return True
        return self._built_in and type(a) not in (str, int) and self._normal(a) == self._normal(b)

    def of(self, value: Json) -> str:
        data = self._normal(value)
        return short_digest(self._salt + data, 9) if data else ""

    def _normal(self, value: Json) -> bytes:
        if self.absent(value):
            return b""
        data = canonical(value)
        if self._built_in and (b"null" in data or b"[]" in data):
            return canonical(without_empties(value))
        return data

    def shape(self, value: Json) -> str:
        if not isinstance(value, (dict, list)) or not value:
            return ""
        marks = {self.mark(leaf) for leaf in leaves(value)}
        return "".join(sorted(marks)) if len(marks) <= _MAX_SHAPE_LEAVES else ""

    def mark(self, leaf: Leaf) -> str:
        return short_digest(self._salt + canonical(leaf[0]) + leaf[1], 3)

    def place(self, steps: tuple[str, ...]) -> str:
        """Return the mark of a leaf of managedFields."""
        return self.mark((steps, b""))

    def marks(self, value: Json, path: tuple[str, ...] = ()) -> set[str]:
        return {self.mark(leaf) for leaf in leaves(value, path)}

    def own_part(self, incoming: Json, stored: Json, shape: str, bias: float = 0.5) -> Json:
        """Take out of `incoming` what a merging deployer merely left of `stored`.

        A patch sets the deployer's keys and leaves the controller's, so a revert arrives as a mixture.
        An unchanged list element goes whole if less than `bias` of it is in the shape. That is a guess,
        which is safe because the result still has to match the displaced digest.
        """
        return self._trim(incoming, stored, (), unpack(shape), bias)

    def _trim(self, new: Json, old: Json, path: tuple[str, ...], known: set[str], bias: float) -> Json:
        if isinstance(new, dict) and isinstance(old, dict):
            return {
                key: self._trim(item, old.get(key), (*path, key), known, bias)
                for key, item in new.items()
                if not (key in old and equal(item, old[key]))
                or not known.isdisjoint(self.marks(item, (*path, key)))
            }
        # Only built-in kinds have lists that a patch merges.
        if self._built_in and isinstance(new, list) and isinstance(old, list):
            twins = {j: old[i] for i, j in pair(dict(enumerate(old)), dict(enumerate(new))).items()}
            return [
                self._trim(item, twins.get(j), path, known, bias)
                for j, item in enumerate(new)
                if not (j in twins and equal(item, twins[j]))
                or len((marks := self.marks(item, path)) & known) >= bias * len(marks)
            ]
        return new


def unpack(shape: str) -> set[str]:
    return {shape[start : start + _MARK] for start in range(0, len(shape), _MARK)}
