"""The addresses in the release annotation, in a form that answers without a scan of them all."""

import re
from bisect import bisect_left

from webhook.core.holds import internal

_TOKEN_START = re.compile(r"[.\[]|\Z")


class Marks:
    def __init__(self, text: str) -> None:
        self._all = {internal(line) for line in text.splitlines() if line}
        self._sorted, self._lengths = sorted(self._all), set(map(len, self._all))

    def above(self, address: str) -> bool:
        """Whether the address itself or a parent is marked."""
        ends = self._lengths.intersection(map(re.Match.start, _TOKEN_START.finditer(address)))
        return ".*" in self._all or any(address[:end] in self._all for end in ends)

    def below(self, address: str) -> list[str]:
        """Return the marked parts of an address. `/` follows `.`, and a backslash follows `[`."""
        found = [bisect_left(self._sorted, address + letter) for letter in "./[\\"]
        return self._sorted[found[0] : found[1]] + self._sorted[found[2] : found[3]]
