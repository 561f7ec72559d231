"""Comparing an object's values with each other, and with the digests in its holds."""

from binascii import b2a_base64
from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

from webhook.core.values import ABSENT, Json, Leaf, canonical, equal, is_empty, leaves, without_empties

_LEAF_LENGTH = 4
_MAX_LEAVES = 128
"""Beyond this a hold has no leaf digests, and only an exact revert is recognised."""


def short_digest(data: bytes, size: int, key: bytes = b"") -> str:
    return b2a_base64(blake2b(data, digest_size=size, key=key).digest(), newline=False).decode()


def pack(digests: Iterable[str]) -> str:
    return "".join(sorted(set(digests)))


def unpack(text: str) -> set[str]:
    return {text[start : start + _LEAF_LENGTH] for start in range(0, len(text), _LEAF_LENGTH)}


class Digests(NamedTuple):
    salt: str
    """The object's uid, so that holds which are copied to another object are void."""
    built_in: bool
    """Built-in kinds pass through Go types, which lose the difference between empty, null and absent."""
    key: bytes = b""
    """For a Secret: its metadata must confirm no guess at a value."""

    def absent(self, value: Json) -> bool:
        return is_empty(value) if self.built_in else value is ABSENT

    def same(self, a: Json, b: Json) -> bool:
        if equal(a, b):
            return True
        return self.built_in and type(a) not in (str, int) and self._normal(a) == self._normal(b)

    def of(self, value: Json) -> str:
        data = self._normal(value)
        return self.keyed(short_digest(self.salt.encode() + data, 9)) if data else ""

    def keyed(self, digest: str) -> str:
        size = 3 if len(digest) == _LEAF_LENGTH else 9
        return short_digest(digest.encode(), size, self.key) if self.key and digest else digest

    def _normal(self, value: Json) -> bytes:
        if self.absent(value):
            return b""
        data = canonical(value)
        if self.built_in and (b"null" in data or b"[]" in data):
            return canonical(without_empties(value))
        return data

    def of_leaf(self, leaf: Leaf) -> str:
        return self.keyed(short_digest(self.salt.encode() + canonical(leaf[0]) + leaf[1], 3))

    def of_leaves(self, value: Json, path: tuple[str, ...] = ()) -> set[str]:
        return {self.of_leaf(leaf) for leaf in leaves(value, path)}

    def of_path(self, steps: tuple[str, ...]) -> str:
        """Of a leaf of managedFields."""
        return short_digest(self.salt.encode() + canonical(steps), 3)

    def packed_leaves(self, value: Json) -> str:
        found = self.of_leaves(value) if isinstance(value, (dict, list)) and value else set()
        return pack(found) if len(found) <= _MAX_LEAVES else ""
