"""`fights --suggest`: the annotations and the policy that end the fights."""

from contextlib import suppress
from functools import cache

from webhook.cli import flags, output
from webhook.cli.accounts import UnknownUser, announced, service_accounts
from webhook.cli.cluster import Cluster, display
from webhook.cli.installed import configurations, of_installation
from webhook.cluster.client import ApiError
from webhook.cluster.discovery import Resource
from webhook.core.decision import Request
from webhook.core.holds import KEEP
from webhook.core.rules import NO_POLICY, Policy
from webhook.core.selection import in_scope
from webhook.core.values import Json, metadata_map
from webhook.fights.suggestion import Suggestion
from webhook.fights.tally import Contest, Subject
from webhook.policy.annotation import MAX_PATHS, words
from webhook.policy.schema import HEAD


class Advice:
    def __init__(
        self,
        cluster: Cluster,
        resources: dict[str, Resource],
        contests: list[Contest],
        values: bool,
        given: Policy | None,
    ) -> None:
        self._cluster, self._resources, self._values = cluster, resources, values
        self._object = cache(self._read)
        self._installed = given or NO_POLICY
        accounts, seen = [], set[UnknownUser]()
        if contests:
            seen.update(announced(cluster.client, cluster.scope))
            with suppress(ApiError):
                accounts = [user.split(":") for user in service_accounts(cluster.client)]
            with suppress(ApiError):
                for configuration in () if given else configurations(cluster.client)[:1]:
                    self._installed = of_installation(cluster.client, configuration)
        places = [(each[2], each[3]) for each in accounts]
        self._suggestion = Suggestion(contests, places, sorted(seen), self._is_covered)

    def _read(self, subject: Subject) -> Json:
        with suppress(ApiError):
            path = self._resources[subject.resource].path(subject.namespace, subject.name)
            return self._cluster.client.get(path)
        return {}

    def _is_covered(self, subject: Subject) -> bool:
        """Helm values are for the platform team, who want a rule."""
        offers = [rule for rule in self._installed.rules_for(subject.resource) if rule.reads]
        return not self._values and any(
            in_scope(rule, Request(*subject, "", self._object(subject))) for rule in offers
        )

    def _patch(self, subject: Subject, paths: list[str]) -> Json:
        """It has the paths that the annotation has already, so it can take its place."""
        resource = self._resources[subject.resource]
        had = words(metadata_map(self._object(subject), "annotations").get(KEEP, ""))
        if len(kept := dict.fromkeys([*had, *paths])) > MAX_PATHS:
            note = (
                f"{display(resource, subject.name)}: an annotation takes {MAX_PATHS} paths; join some with *"
            )
            self._suggestion.notes[note] = None
        metadata = {"name": subject.name} | ({"namespace": subject.namespace} if subject.namespace else {})
        annotations = {"annotations": {KEEP: "".join(f"{path}\n" for path in kept)}}
        return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata | annotations}

    def print(self, fights: list[Json], form: flags.Format | None) -> None:
        suggestion = self._suggestion
        patches = {each: self._patch(each, paths) for each, paths in suggestion.annotations.items()}
        policy = {
            key: value for key, value in suggestion.policy.items() if not (self._values and key in HEAD)
        }
        if form is flags.Format.JSON:
            parts = {"policy": policy, "annotations": list(patches.values()), "notes": list(suggestion.notes)}
            return output.data({"fights": fights} | parts, form)
        covered = [patch for subject, patch in patches.items() if self._is_covered(subject)]
        documents = [
            f"# Add this annotation to the manifest in Git.\n{output.as_yaml(each)}" for each in covered
        ]
        if not covered or policy.keys() - HEAD.keys():
            documents.append(output.as_yaml({"policy": policy} if self._values else policy))
        for note in suggestion.notes:
            print(f"# {output.safe(note)}")
        print("---\n".join(documents), end="")
        for subject, patch in patches.items():
            if not (self._values or self._is_covered(subject)):
                print(f"\n# Or, where the policy's selfService covers {subject.resource}, add this in Git:")
                print("".join(f"# {line}\n" for line in output.as_yaml(patch).splitlines()), end="")
