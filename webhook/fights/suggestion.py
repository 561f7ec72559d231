"""The policy that ends the fights that were found: a preset where one fits, else a rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import count

from webhook.core.globs import matches
from webhook.core.holds import KEEP, KEEP_FOR
from webhook.core.paths import Descend, Elements, Key, Keys, Path, key_of
from webhook.core.rules import ACCOUNT_PREFIX, ANYONE, CONTROLLERS, DEPLOYERS, Basis, Policy, Rule
from webhook.core.values import ABSENT, Json
from webhook.core.writers import Role, is_edit, role
from webhook.fights.changes import UNKNOWN
from webhook.fights.tally import Contest, Side, Subject
from webhook.policy import parse_policy, preset_names
from webhook.policy.accounts import look_alikes, preset_entry
from webhook.policy.schema import DEFAULT_PRESETS, HEAD

_Terms = tuple[tuple[str, str], ...]
"""A rule's `of`, `against` and `on`."""
_WHO_COUNTS = (
    "the annotation counts a controller's writes only if it is a service account, one of the cluster's own, "
    "or among the policy's writers"
)
SCRIPT = f"if a script runs it, name the path in {KEEP} and its account in {KEEP_FOR}: NAMESPACE/ACCOUNT"


@cache
def _all_presets() -> Policy:
    return parse_policy(str(HEAD | {"presets": preset_names()}))


def deployer_of(side: Side) -> str | None:
    writers = () if is_edit(side.manager) else _all_presets().recognise("", (), side.manager.name)
    return writers[0].name if writers else None


def may_be_a_script(contest: Contest) -> bool:
    """A watch does not show whether a person or a service account has run kubectl."""
    return any(is_edit(side.manager) for side in contest.sides) and any(map(deployer_of, contest.sides))


class Suggestion:
    def __init__(
        self,
        contests: Sequence[Contest],
        accounts: Sequence[tuple[str, str]],
        seen: Sequence[tuple[str, str]] = (),
        is_covered: Callable[[Subject], bool] = lambda subject: False,
    ) -> None:
        """`accounts` are the cluster's service accounts, from which a controller's user is guessed.

        `seen` are writers, each with a user that the webhook has seen with its field manager.
        `is_covered` says whether the installed policy's `selfService` takes in an object.
        """
        self.notes: dict[str, None] = {}
        self._accounts, self._seen = accounts, seen
        self._presets: dict[str, list[str]] = {}
        self._writers: dict[str, Json] = {}
        self._fields: dict[tuple[Subject, _Terms], list[str]] = {}
        self._is_covered = is_covered
        self.annotations: dict[Subject, list[str]] = {}
        """The paths that an object's own annotation could keep. Where it is covered, no rule does."""
        for contest in contests:
            self._settle(contest)

    @property
    def policy(self) -> Json:
        """A list of presets replaces the defaults, so it has them too."""
        presets = {name: list[str]() for name in DEFAULT_PRESETS} | self._presets if self._presets else {}
        own = {
            "presets": [preset_entry(n, users) if users else n for n, users in sorted(presets.items())],
            "writers": self._writers,
            "rules": list(self._rules()),
        }
        return HEAD | {key: value for key, value in own.items() if value}

    def _rules(self) -> Iterator[Json]:
        """Each takes in only the fields and the objects that were seen in a fight."""
        alike: dict[tuple[str, _Terms, tuple[str, ...]], dict[str, list[str]]] = {}
        for (subject, terms), paths in self._fields.items():
            names = alike.setdefault((subject.resource, terms, tuple(paths)), {})
            names.setdefault(subject.namespace, []).append(subject.name)
        numbers = count(1)
        for (resource, terms, keep), names in alike.items():
            for listed in dict.fromkeys(map(tuple, names.values())):
                namespaces = [name for name, each in names.items() if name and tuple(each) == listed]
                match = ({"namespaces": namespaces} if namespaces else {}) | {"names": list(listed)}
                title = f"{resource.partition('.')[0]}-of-{terms[0][1]}-{next(numbers)}"
                yield {
                    "name": title,
                    "resources": [resource],
                    "keep": list(keep),
                    **dict(terms),
                    "match": match,
                }

    def _settle(self, contest: Contest) -> None:
        controller, other = sorted(contest.sides, key=lambda side: deployer_of(side) is not None)
        where = f"{contest.path} of {contest.subject.resource}"
        if deployer_of(controller):
            self.notes[f"{where}: two deployers declare it; take it out of one's manifests"] = None
        elif any(role(side.manager, _all_presets()) is Role.PERSON for side in contest.sides) and not (
            _fitting_preset(contest, controller, other, True)
        ):
            fix = "put the value in Git" + f"; {SCRIPT}" * may_be_a_script(contest)
            self.notes[f"{where}: someone keeps editing it with kubectl or a console; {fix}"] = None
        elif preset := _fitting_preset(contest, controller, other):
            users = self._presets.setdefault(preset.name.partition("/")[0], [])
            users += [user for user in self._users(preset, controller) if user not in users]
        elif UNKNOWN in (controller.manager, other.manager) or "*" in _exact(contest):
            self.notes[f"{where}: no rule can be made; the API server's audit log says who removes it"] = None
        else:
            self._add_rule(contest, controller, other, where)

    def _add_rule(self, contest: Contest, controller: Side, other: Side, where: str) -> None:
        removal = controller.value is ABSENT and (
            contest.address[0] == ".metadata" or contest.path.endswith("]")
        )
        if deployer_of(other) and not removal:
            self.annotations.setdefault(contest.subject, []).append(_exact(contest))
            if self._is_covered(contest.subject):
                self.notes[_WHO_COUNTS] = None
                return
        # A Scale carries no hold. A rule for any controller notes the deployer's count beforehand.
        scales = controller.manager.subresource == "scale" and deployer_of(other)
        name = CONTROLLERS if scales else self._writer(controller)
        rule: Json = {"of": name, "against": DEPLOYERS}
        if not deployer_of(other):
            rule["against"] = self._writer(other)
            self.notes[
                f"{where}: neither writer is a known deployer; swap of and against if the other should win"
            ] = None
        elif removal:
            rule = {"of": DEPLOYERS, "against": name, "on": "removal"}
        self._fields.setdefault((contest.subject, tuple(rule.items())), []).append(_exact(contest))

    def _writer(self, side: Side) -> str:
        manager = side.manager.name
        plain = re.sub(r"[^a-z0-9.]+", "-", manager.lower()).strip("-.")[:50] or "unnamed"
        name = f"{plain}-writer" if plain in (*_all_presets().writers, DEPLOYERS, "others", ANYONE) else plain
        if name not in self._writers:
            exact = [each for each in self._accounts if each[1] == plain]
            alike = exact or [each for each in self._accounts if plain in each[1]]
            user = f"system:serviceaccount:{':'.join(alike[0]) if len(alike) == 1 else f'*:{plain}*'}"
            self._writers[name] = {"users": [user], "fieldManagers": [manager.replace("*", "")]}
            advice = "check it" if len(alike) == 1 else "narrow it to the controller's own service account"
            self.notes[f"writer {name}: its user {user} is a guess from the field manager; {advice}"] = None
        if side.guessed:
            self.notes[f"writer {name}: a removal leaves no trace, so that it is the one is a guess too"] = (
                None
            )
        return name

    def _users(self, rule: Rule, controller: Side) -> Iterator[str]:
        """A preset does nothing for a controller under an account where it is not expected."""
        accounts = [f"{ACCOUNT_PREFIX}{namespace}:{name}" for namespace, name in self._accounts]
        for writer in (*rule.of, *rule.against):
            if controller.manager.name not in writer.field_managers or writer.deployer:
                continue
            subject = f"writer {writer.name}"
            if seen := [user for name, user in self._seen if name == writer.name]:
                self.notes[f"{subject}: {', '.join(seen)} wrote with its field manager; check it"] = None
                yield from seen
            elif accounts and not any(user in writer.users for user in accounts):
                alike = look_alikes(writer, accounts)
                advice = "the one here is a guess from its name; check it" if alike else "set serviceAccount"
                self.notes[f"{subject}: none of its usual service accounts exists; {advice}"] = None
                yield from alike[:1]


def _exact(contest: Contest) -> str:
    """With its list keys' values, so that one variable does not stand for all."""
    return "".join(contest.address).removeprefix(".")


def _fitting_preset(contest: Contest, controller: Side, other: Side, by_hand: bool = False) -> Rule | None:
    manager = controller.manager.name
    fitting = []
    for rule in _all_presets().rules_for(contest.subject.resource):
        if rule.basis is Basis.HOLD:
            anyone = ANYONE in rule.of_names
            fits = (anyone or (manager in rule.of_managers and not by_hand)) and deployer_of(
                other
            ) is not None
        elif rule.basis is Basis.OWNER and not by_hand:
            any_controller = CONTROLLERS in rule.against_names and other.manager.name in rule.of_managers
            fits = manager in rule.against_managers or any_controller
        else:
            fits = False
        if fits and any(_covers(path, contest.address) for path in rule.paths):
            fitting.append(rule)
    return fitting[0] if fitting else None


def _covers(path: Path, address: tuple[str, ...]) -> bool:
    """Whether one of the two leads to the other."""
    for step, token in zip(path.steps, address, strict=False):
        key = key_of(token)
        match step:
            case Descend():
                return True
            case Key(name) if key != name:
                return False
            case Keys(pattern) if key is None or not matches(pattern, key):
                return False
            case Elements() if key is not None:
                return False
    return True
