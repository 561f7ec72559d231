"""The policy that ends the fights that were found: a preset where one fits, else a rule."""

import re
from collections.abc import Sequence
from functools import cache

from webhook.core.globs import matches
from webhook.core.identity import is_edit
from webhook.core.paths import Descend, Elements, Key, Keys, Path, key_of
from webhook.core.policy import CONTROLLERS, DEPLOYERS, Basis, Policy, Rule
from webhook.core.values import ABSENT, Json
from webhook.fights.changes import UNKNOWN
from webhook.fights.tally import Contest, Side
from webhook.policy import parse_policy, preset_names

_HEAD = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy"}


@cache
def _all_presets() -> Policy:
    return parse_policy(str(_HEAD | {"presets": preset_names()}))


def deployer_of(side: Side) -> str | None:
    writers = () if is_edit(side.manager) else _all_presets().recognise("", (), side.manager.name)
    return writers[0].name if writers else None


class Suggestion:
    def __init__(self, contests: Sequence[Contest], accounts: Sequence[tuple[str, str]]) -> None:
        """`accounts` are the cluster's service accounts, from which a controller's user is guessed."""
        self.notes: dict[str, None] = {}
        self._accounts = accounts
        self._presets: dict[str, None] = {}
        self._writers: dict[str, Json] = {}
        self._rules: dict[tuple[str, str, str], Json] = {}
        for contest in contests:
            self._settle(contest)

    @property
    def policy(self) -> Json:
        own = {"writers": self._writers, "rules": list(self._rules.values())}
        return (
            _HEAD | {"presets": sorted(self._presets)} | {key: value for key, value in own.items() if value}
        )

    def _settle(self, contest: Contest) -> None:
        controller, other = sorted(contest.sides, key=lambda side: deployer_of(side) is not None)
        where = f"{contest.path} of {contest.subject.resource}"
        if deployer_of(controller):
            self.notes[f"{where}: two deployers declare it; take it out of one's manifests"] = None
        elif any(is_edit(side.manager) for side in contest.sides):
            self.notes[f"{where}: someone keeps editing it with kubectl; put the value in Git"] = None
        elif preset := _fitting_preset(contest, controller, other):
            self._presets[preset.name.partition("/")[0]] = None
            self._check_account(preset, controller)
        elif UNKNOWN in (controller.manager, other.manager) or "*" in contest.path:
            self.notes[f"{where}: no rule can be made; the API server's audit log says who removes it"] = None
        else:
            self._add_rule(contest, controller, other, where)

    def _add_rule(self, contest: Contest, controller: Side, other: Side, where: str) -> None:
        name = self._writer(controller)
        rule: Json = {"of": name, "against": DEPLOYERS}
        if not deployer_of(other):
            rule["against"] = self._writer(other)
            self.notes[
                f"{where}: neither writer is a known deployer; swap of and against if the other should win"
            ] = None
        elif controller.value is ABSENT and (contest.address[0] == ".metadata" or contest.path.endswith("]")):
            rule = {"of": DEPLOYERS, "against": name, "on": "removal"}
        resource = contest.subject.resource
        title = f"{resource.partition('.')[0]}-of-{rule['of']}-{len(self._rules) + 1}"
        fresh: Json = {"name": title, "resources": [resource], "keep": []} | rule
        key = (resource, rule["of"], rule["against"])
        self._rules.setdefault(key, fresh)
        keep = self._rules[key]["keep"]
        if contest.path not in keep:
            keep.append(contest.path)

    def _writer(self, side: Side) -> str:
        manager = side.manager.name
        plain = re.sub(r"[^a-z0-9.]+", "-", manager.lower()).strip("-.")[:50] or "unnamed"
        name = f"{plain}-writer" if plain in (*_all_presets().writers, DEPLOYERS, "others") else plain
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

    def _check_account(self, rule: Rule, controller: Side) -> None:
        """A preset does nothing for a controller in a namespace where it is not expected."""
        users = [f"system:serviceaccount:{namespace}:{name}" for namespace, name in self._accounts]
        for writer in (*rule.of, *rule.against) if users else ():
            named = controller.manager.name in writer.field_managers and not writer.deployer
            if named and not any(user in writer.users for user in users):
                self.notes[
                    f"writer {writer.name}: none of its usual service accounts exists; set its users"
                ] = None


def _fitting_preset(contest: Contest, controller: Side, other: Side) -> Rule | None:
    manager = controller.manager.name
    fitting = []
    for rule in _all_presets().rules_for(contest.subject.resource):
        if rule.basis is Basis.HOLD:
            fits = manager in rule.of_managers and deployer_of(other) is not None
        elif rule.basis is Basis.OWNER:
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
