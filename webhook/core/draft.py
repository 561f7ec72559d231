"""Edits to JSON data that leave the original unchanged."""

from webhook.core.values import ABSENT, Json, Location

APPEND = -1
"""As the last step of a location: after the list's last element."""


class Draft:
    """A copy-on-write view. Each container on an edited path is copied once; the rest is shared."""

    __slots__ = ("_copies", "root")

    def __init__(self, root: Json) -> None:
        self.root = root
        self._copies: dict[int, Json] = {}

    def writable(self, container: Json) -> Json:
        if id(container) not in self._copies:
            container = container.copy()
            self._copies[id(container)] = container
        return container

    def put(self, location: Location, value: Json) -> None:
        """Set a value, making missing parents, or remove it if the value is ABSENT."""
        node = self.root = self.writable(self.root)
        for depth in range(len(location) - 1):
            step = location[depth]
            child = node[step] if isinstance(step, int) else node.get(step)
            if child is None:
                child = [] if isinstance(location[depth + 1], int) else {}
            child = node[step] = self.writable(child)
            node = child
        last = location[-1]
        if value is ABSENT:
            del node[last]
        elif last == APPEND:
            node.append(value)
        else:
            node[last] = value
