"""A set that forgets. One thread adds, and any may ask."""

import time
from collections import OrderedDict
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


class Recent(Generic[_Item]):
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until: OrderedDict[_Item, float] = OrderedDict()

    def add(self, item: _Item) -> None:
        now = time.monotonic()
        self._until[item] = now + self._seconds
        self._until.move_to_end(item)
        while next(iter(self._until.values())) < now:
            self._until.popitem(last=False)

    def __contains__(self, item: _Item) -> bool:
        return self._until.get(item, 0.0) > time.monotonic()
