"""Playing a fight's writes again through the core, to see what a setting would have made of them.

The replay runs no controller, so a suggested rule should still be tried in audit mode.
"""

from typing import NamedTuple

from webhook.core.cluster import ClusterCache
from webhook.core.decision import Cause, Decision, Request
from webhook.core.holds import HELD, KEEP, RELEASE, RESTORED
from webhook.core.limits import TooLarge
from webhook.core.managed_fields import claimed, entries_of, owners_at, read
from webhook.core.merge import decide
from webhook.core.paths import is_within
from webhook.core.rules import ACCOUNT_PREFIX, Policy, Writer
from webhook.core.scale import AT, STEPS
from webhook.core.values import ABSENT, Json, equal, lookup, metadata_map
from webhook.core.writers import Role, role
from webhook.fights.changes import Comparison, spelled
from webhook.fights.fight import Fight, Round, changes_of, deployer_of, touches
from webhook.fights.tally import Write, unpack

ANY_ACCOUNT = f"{ACCOUNT_PREFIX}any:controller"
_PERSON = "person"


class Setting(NamedTuple):
    policy: Policy
    controller: Writer | None = None
    """A watch shows no users. So the controller writes as this one does, or as any service account."""
    keep: str | None = None
    """The annotation, if the manifest is to have a new one."""


def replay(fight: Fight, setting: Setting, cache: ClusterCache) -> set[str] | None:
    """Return the rules that acted, if each round ends with the controller's result whole."""
    rules: set[str] = set()
    try:
        for each in fight.rounds:
            stage = _Stage(fight, setting, cache, each)
            if not stage.ends_whole():
                return None
            rules |= stage.rules
    except TooLarge:
        return None
    return rules


class _Stage:
    """The versions that were seen have the API server's own managedFields, so it needs no model."""

    def __init__(self, fight: Fight, setting: Setting, cache: ClusterCache, played: Round) -> None:
        self._fight, self._setting, self._cache, self._round = fight, setting, cache, played
        self._stored = self._version(played.revert.old)
        self.rules: set[str] = set()

    def ends_whole(self) -> bool:
        """Whole but for Git's own fields, where a rule keeps those against the controller."""
        writes, revert, written, _ = self._round
        # A deploy notes Git's count. To start with the same one leaves out what Git changed meanwhile.
        wrote, decisions = self._stored, [self._play(revert)]
        decisions += (self._play(write) for write in writes if not self._is_needless(write))
        gits = [each.path for decision in decisions for each in decision.reasons if each.cause is Cause.OWNED]
        before = self._stored
        if any(decision.denied for decision in (*decisions, self._play(revert))):
            return False
        lost = [each.address for each in Comparison(wrote, self._stored).changes()]
        lost = [at for at in lost if not any(is_within(spelled(at), path) for path in gits)]
        lost += [each.address for each in Comparison(before, self._stored).changes()]
        # The deploy may go on changing what is none of this controller's, and nothing else.
        deployed = changes_of(revert)
        return all(touches(at, deployed) and not touches(at, written) for at in lost)

    def _is_needless(self, write: Write) -> bool:
        """A controller that finds its result in place does not write."""
        return (
            self._fight.is_controllers(write)
            and not Comparison(self._stored, self._version(write.new)).changes()
        )

    def _play(self, write: Write) -> Decision:
        writer, policy = write.writer, self._setting.policy
        old, new = self._version(write.old), self._version(write.new)
        deployer, is_controllers = deployer_of(writer, policy), self._fight.is_controllers(write)
        puts = deployer is not None and deployer.client_side == "replace"
        # The controller brings about all of its result again. Any other makes the changes that it made.
        sent = _rebased(self._stored, _without_holds(self._stored) if is_controllers else old, new)
        sent["metadata"] |= {"managedFields": _rebased_entries(self._stored, old, new)}
        if deployer and puts and deployer.manifest_annotation not in metadata_map(new, "annotations"):
            sent["metadata"]["annotations"] = metadata_map(new, "annotations")
        user = ANY_ACCOUNT if role(writer, policy) is Role.OTHER else _PERSON
        if known := deployer or (self._setting.controller if is_controllers else None):
            user = next(iter(known.users.patterns), user).replace("*", "any")
        who = (*self._fight.subject, user)
        if not deployer and (writer.subresource == "scale" or _is_scaled_to_zero(old, new)):
            scales = _scale(sent), _scale(self._stored)
            decision = decide(
                Request(*who, *scales, subresource="scale", scaled=self._stored), policy, self._cache
            )
            entries = entries_of(decision.result) | entries_of(sent)
            self._stored = sent | {"metadata": sent["metadata"] | {"managedFields": list(entries.values())}}
        else:
            named = writer.name if writer.applies or (deployer and not puts) else ""
            decision = decide(Request(*who, sent, self._stored, field_manager=named), policy, self._cache)
            self._stored = decision.result
        self.rules.update(each.rule for each in decision.reasons if each.cause is not Cause.NO_EVIDENCE)
        return decision

    def _version(self, packed: bytes) -> Json:
        """Return it with no trace of an installed webhook, and with the setting's annotation from Git."""
        obj, head, keep = _without_holds(unpack(packed)), self._fight.head, self._setting.keep
        for manager, entry in entries_of(obj).items():
            entry["manager"] = claimed(manager.name)
            if keep is not None and manager == self._fight.other:
                fields = entry.setdefault("fieldsV1", {}).setdefault("f:metadata", {})
                fields.setdefault("f:annotations", {})[f"f:{KEEP}"] = {}
        obj["metadata"]["annotations"] |= {} if keep is None else {KEEP: keep}
        metadata = {key: value for key, value in obj["metadata"].items() if value is not None}
        return obj | head | {"metadata": metadata | head["metadata"]}


def _without_holds(obj: Json) -> Json:
    annotations = metadata_map(obj, "annotations").items()
    left = {key: text for key, text in annotations if key not in (HELD, RELEASE, RESTORED)}
    return obj | {"metadata": obj["metadata"] | {"annotations": left}}


def _rebased(stored: Json, old: Json, new: Json) -> Json:
    """Return `stored` with what has changed from `old` to `new`."""
    result = dict(stored)
    for key in old | new:
        was, now = old.get(key, ABSENT), new.get(key, ABSENT)
        if now is ABSENT:
            result.pop(key, None)
        elif all(isinstance(each, dict) for each in (was, now, stored.get(key))):
            result[key] = _rebased(stored[key], was, now)
        elif not equal(was, now):
            result[key] = now
    return result


def _rebased_entries(stored: Json, old: Json, new: Json) -> list[Json]:
    """An entry's time shows who writes, so it moves only if it did."""
    entries, before, after = entries_of(stored), entries_of(old), entries_of(new)
    for manager, entry in after.items():
        if (was := before.get(manager, {})) != entry:
            unmoved = was.get("time") == entry.get("time") and manager in entries
            entries[manager] = entry | ({"time": entries[manager].get("time")} if unmoved else {})
    return [entry for manager, entry in entries.items() if manager in after or manager not in before]


def _is_scaled_to_zero(old: Json, new: Json) -> bool:
    """A Scale omits 0, so that write leaves the count with no owner."""
    return lookup(new, AT) == 0 != lookup(old, AT) and not owners_at(read(old, new).sent, STEPS)


def _scale(obj: Json) -> Json:
    """Return what `/scale` shows of an object: the count and its owners."""
    managed = read(obj, obj)
    count: Json = {"fieldsV1": {STEPS[0]: {STEPS[1]: {}}}}
    entries = [managed.sent_entries[manager] | count for manager in owners_at(managed.sent, STEPS)]
    spec = {"replicas": replicas} if (replicas := lookup(obj, AT)) not in (0, ABSENT) else {}
    return {"apiVersion": obj["apiVersion"], "metadata": {"managedFields": entries}, "spec": spec}
