"""The two spellings of a reference to the object's own namespace: with that namespace, and without.

Changing from one to the other makes a new generation, which wakes a controller and means nothing else.
"""

from webhook.core.policy import Rule
from webhook.core.values import ABSENT, Json, Location, lookup


def spellings(rule: Rule, obj: Json, namespace: str) -> list[Location]:
    """Return where such references have their namespace. First come those that no apply would undo."""
    references, found = rule.references, []
    for root in rule.roots:
        for at, parent, key in references.find(lookup(obj, root), root) if references else ():
            steps = [(index,) for index in range(len(parent[key]))] if type(parent[key]) is list else [()]
            found += [(*at, key, *step, *references.namespace) for step in steps if references]
    own = [
        at for at in found if type(lookup(obj, at[:-1])) is dict and lookup(obj, at) in (ABSENT, namespace)
    ]
    return sorted(own, key=lambda at: (int in map(type, at), lookup(obj, at) is not ABSENT))
