"""The leftovers that must stay, since something outside their unit needs them."""

from collections.abc import Hashable, Iterator

from webhook.core.cases import Case
from webhook.core.observe.flips import Comparison, Place, Scoped, coupling_of, label, passes
from webhook.core.observe.sets import Member
from webhook.core.values import Location, starts
from webhook.core.write import Write


def sparing(write: Write, cases: list[Case], sets: set[Scoped]) -> list[Case]:
    """Return the cases less such leftovers, as a volume that is still mounted."""
    doomed = {field.new_at or (): index for index, case in enumerate(cases) for field in case.leftovers}
    needs = list(_needs(write, sets))

    def leftover(at: Location) -> Location | None:
        return next((start for start in starts(at) if start in doomed), None)

    # What is spared may need something in turn.
    count = 0
    while count != len(doomed):
        count = len(doomed)
        for needed, needing in needs:
            parts = [*map(leftover, needed)]
            if parts[0] and all(parts):
                goes_with = {doomed.get(leftover(at) or ()) for at in needing}
                if goes_with != {doomed[parts[0]]}:
                    del doomed[parts[0]]
    return [case._replace(leftovers=tuple(f for f in case.leftovers if f.new_at in doomed)) for case in cases]


def _needs(write: Write, sets: set[Scoped]) -> Iterator[tuple[list[Location], list[Location]]]:
    """Yield fields of the incoming object of which one is needed, with those that need it."""
    walk = Comparison(write.new, write.new, everything=True)

    def found(scope: Place, members: list[Member]) -> dict[Hashable, list[Location]]:
        places: dict[Hashable, list[Location]] = {}
        for member in members:
            for place in walk.places(scope, member):
                if passes(member, place.new):
                    places.setdefault(label(member, place, place.new), []).append(place.new_at or ())
        return places

    for scoped in sorted(sets):
        coupling = coupling_of(write.request.resource, scoped)
        wanted = [member for member in coupling.right if member.negated]
        for scope in walk.scopes(scoped[0]) if wanted else ():
            needing = found(scope, [member for member in coupling.left if not member.negated])
            for name, needed in found(scope, wanted).items():
                if name in needing:
                    yield needed, needing[name]
                elif coupling.left[0].negated and not found(scope, [coupling.left[0]]):
                    yield needed, [()]
