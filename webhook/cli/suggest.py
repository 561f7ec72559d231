"""`fights --suggest`: the annotations and the policy that end the fights."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from webhook.cli import flags, output
from webhook.cli.accounts import announced, service_accounts
from webhook.cli.cluster import Cluster
from webhook.cli.installed import configurations, of_installation
from webhook.cli.reach import Reach, registered
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.cluster.relations import Mention, is_about, mentions
from webhook.core.cluster import ClusterCache
from webhook.core.holds import KEEP
from webhook.core.rules import NO_POLICY, Exists, Policy
from webhook.core.values import Json
from webhook.fights.choice import Chooser
from webhook.fights.fight import Fight
from webhook.fights.remedy import policy_of, values_of
from webhook.fights.suggestion import Suggestion
from webhook.fights.tally import Contest, Subject, Tally
from webhook.policy import default_policy
from webhook.policy.accounts import added_users, preset_entry
from webhook.policy.schema import HEAD

_UNREAD = (
    "the installed policy could not be read, so these lists lack your rules and presets, and Helm would "
    "replace them; add to your own lists, or give --policy"
)


class _Conditions(ClusterCache):
    """Answers a rule's `while` from the cluster. What may not be listed vouches for no preset."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._mentions = cache(self._list)

    def exists(self, condition: Exists, resource: str, namespace: str, name: str) -> bool:
        return any(is_about(each, resource, namespace, name) for each in self._mentions(condition))

    def _list(self, condition: Exists) -> list[Mention]:
        served = [each for each in self._cluster.resources if each.name == condition.resource]
        # The object that names this one may be in another namespace.
        for scope in dict.fromkeys([None, self._cluster.scope]):
            with suppress(ApiError):
                objects = (obj for each in served for obj in self._cluster.client.items(each.path(scope)))
                return [mention for obj in objects for mention in mentions([condition], obj)]
        return []


class Advice:
    def __init__(
        self,
        cluster: Cluster,
        resources: dict[str, Resource],
        contests: list[Contest],
        tally: Tally,
        values: bool,
        given: Policy | None,
    ) -> None:
        self._cluster, self._resources, self._values = cluster, resources, values
        installed, self._notes = given or NO_POLICY, []
        try:
            for configuration in configurations(cluster.client)[:1] if contests and not given else ():
                installed = of_installation(cluster.client, configuration)
        except ApiError:
            self._notes += [_UNREAD] if values else []
        policy = default_policy() if installed is NO_POLICY else installed
        pairs: dict[tuple[Subject, frozenset[str]], list[Contest]] = {}
        for each in contests:
            pairs.setdefault((each.subject, frozenset(s.manager.name for s in each.sides)), []).append(each)
        fights = [
            Fight(found, self._head(subject), tally.remembered(subject), policy)
            for (subject, _), found in pairs.items()
        ]
        # Helm values are for the platform team, who want a rule.
        self._suggestion = Suggestion(fights, Chooser(policy, _Conditions(cluster), rules_only=values))
        self._notes += self._suggestion.notes
        self._policy = policy_of(list(self._suggestion.remedies.values()))
        if "presets" in self._policy:
            self._name_accounts()
        if values:
            self._policy = values_of(list(self._suggestion.remedies.values()), self._policy, policy)
            self._notes += self._narrowed()
        with suppress(ApiError):
            self._notes += dict.fromkeys(self._out_of_reach())

    def _head(self, subject: Subject, **metadata: Json) -> Json:
        resource = self._resources[subject.resource]
        names = {"name": subject.name} | ({"namespace": subject.namespace} if subject.namespace else {})
        return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": names | metadata}

    def _name_accounts(self) -> None:
        """A preset does nothing for a controller under an account where it is not expected."""
        client, accounts, users = self._cluster.client, [], dict[str, list[str]]()
        seen = sorted(set(announced(client, self._cluster.scope)))
        with suppress(ApiError):
            accounts = service_accounts(client)
        remedies = self._suggestion.remedies.values()
        for preset, writer in {(r.presets[0], r.controller): None for r in remedies if r.controller}:
            witnessed = [user for name, user in seen if name == writer.name and user not in writer.users]
            users.setdefault(preset, []).extend([*added_users(writer), *witnessed])
            note = f"knows {writer.name} only under its usual accounts"
            if witnessed:
                note += f"; the webhook saw {', '.join(witnessed)} write with its field manager; check it"
            else:
                if accounts and not any(user in writer.users for user in accounts):
                    note += ", and this cluster has none of them"
                note += f"; for another, write {{name: {preset}, serviceAccount: NAMESPACE/NAME}}"
            self._notes.append(f"preset {preset} {note}")
        presets = self._policy["presets"]
        self._policy["presets"] = [preset_entry(n, users[n]) if users.get(n) else n for n in presets]

    def _narrowed(self) -> Iterator[str]:
        """The replay had each preset enforced, and for every object."""
        needed = {name for remedy in self._suggestion.remedies.values() for name in remedy.presets}
        for entry in self._policy.get("presets", ()):
            if type(entry) is dict and entry["name"] in needed:
                if entry.get("mode") == "audit":
                    yield f"preset {entry['name']} is in audit mode; remove that line to end the fight"
                if entry.get("match"):
                    yield f"preset {entry['name']} has a match; check that it takes in the fought objects"

    def _out_of_reach(self) -> Iterator[str]:
        fights, client = self._suggestion.remedies, self._cluster.client
        reach = Reach(client, registered(client) if fights else {})
        for fight in fights:
            if self._head(fight.subject, **fight.last["metadata"]) not in reach:
                where = fight.subject.label
                yield f"{where}: the webhook's selectors leave it out, so nothing is kept until they change"

    def print(self, fights: list[Json], form: flags.Format | None) -> None:
        annotations, remedies = self._suggestion.annotations, self._suggestion.remedies.values()
        patches = {each: self._head(each, annotations={KEEP: keep}) for each, keep in annotations.items()}
        policy = self._policy
        if form is flags.Format.JSON:
            parts = {"policy": policy, "annotations": list(patches.values()), "notes": self._notes}
            return output.data({"fights": fights} | parts, form)
        covered = {remedy.subject: patches[remedy.subject] for remedy in remedies if remedy.annotated}
        documents = [
            f"# Add this annotation to the manifest in Git.\n{output.as_yaml(each)}"
            for each in covered.values()
        ]
        if not covered or policy.keys() - HEAD.keys():
            documents.append(output.as_yaml({"policy": policy} if self._values else policy))
        for note in self._notes:
            print(f"# {output.safe(note)}")
        print("---\n".join(documents), end="")
        for subject, patch in patches.items():
            if not (self._values or subject in covered):
                print(f"\n# Or, where the policy's selfService covers {subject.resource}, add this in Git:")
                print("".join(f"# {line}\n" for line in output.as_yaml(patch).splitlines()), end="")
