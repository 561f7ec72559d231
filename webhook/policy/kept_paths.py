"""Which paths can be kept, in a rule and in an annotation alike."""

from webhook.core.holds import HELD, RELEASE
from webhook.core.paths import Descend, Key, Keys, Path, PathError, parse
from webhook.core.review import BUILT_IN_GROUPS
from webhook.policy.typed import dotted, inside_text, into_lists, misplaced

Fault = tuple[str, str]
"""A cause and its fix."""

WHOLE_SPEC = (
    "all of spec is held for any controller, which keeps a controller's mistakes too",
    "name the fields",
)


def read_path(path: Path, resources: list[str]) -> tuple[Path, list[Fault]]:
    """Return the path as it is meant in these resources, and why it seems to find nothing."""
    built_in = all(name != "*" and name.partition(".")[2] in BUILT_IN_GROUPS for name in resources)
    # The API server moves it before any webhook sees the Secret.
    if path.steps[0] == Key("stringData") and resources == ["secrets"]:
        path = parse("data" + "".join(path.tokens[1:]))
    path, doubt = into_lists(path, built_in)
    return path, [doubt] if doubt else [*misplaced(path, resources), *inside_text(path, resources)]


def typed_path(text: str, resource: str) -> Path:
    """Read a path into one object, as a person types it. Raise a PathError unless it can be kept."""
    path, doubts = read_path(parse(dotted(text)), [resource])
    if fault := refusal(path) or next(iter(doubts), None):
        raise PathError(*fault)
    return path


def refusal(path: Path) -> Fault | None:
    first, *rest = path.steps
    if not isinstance(first, Key) or first.name in ("status", "apiVersion", "kind"):
        return "it is never changed, or covers what is not", "start it with spec, data or the like"
    if first.name == "metadata" and not (
        len(rest) == 2
        and rest[0] in (Key("labels"), Key("annotations"))
        and isinstance(rest[1], Key | Keys)
        and rest[1] not in (Key(HELD), Key(RELEASE))
    ):
        cause = "of metadata only single labels and annotations can be kept"
        return cause, 'write metadata.labels.* or metadata.labels["example.com/team"]'
    return None


def is_whole_spec(path: Path) -> bool:
    return path.steps[0] == Key("spec") and path.steps[1:2] in ((), (Keys("*"),), (Descend(),))
