"""A cluster as kubectl's flags and names address it."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

from webhook.background import Expected
from webhook.cli import output
from webhook.cluster import discovery
from webhook.cluster.client import ApiError, Client
from webhook.cluster.discovery import Resource
from webhook.core.holds import IGNORE
from webhook.core.values import Json, metadata_map
from webhook.policy.document import suggest


def display(resource: Resource, name: str) -> str:
    """`deployment.apps/web`, as kubectl prints it and takes it."""
    return f"{resource.kind.lower()}{'.' if resource.group else ''}{resource.group}/{name}"


def split_target(words: list[str], most_after: int = 0) -> tuple[str, list[str]]:
    """Take `KIND/NAME` or `KIND NAME` from the front. Return it in the first form, and the other words."""
    used = 1 if not words or "/" in words[0] else 2
    if len(words) > used + most_after:
        raise Expected(f"unexpected argument {words[used + most_after]!r}; give one object")
    return "/".join(words[:used]), words[used:]


def _a_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def left_out(names: list[str]) -> str:
    return f"left out what you may not list: {_a_few(names)}"


class Cluster:
    def __init__(
        self,
        kubeconfig: str | None,
        context: str | None,
        namespace: str | None = None,
        everywhere: bool = False,
        account: str | None = None,
    ) -> None:
        if namespace == "":  # An unset variable in a script must not widen `release --all` to the cluster.
            raise Expected("the namespace is empty")
        self.client = Client.in_pod(account) if account else Client.from_kubeconfig(kubeconfig, context)
        if self.client.caution:
            output.note(f"warning: {self.client.caution}")
        self.namespace = namespace or self.client.namespace
        self.scope = None if everywhere else self.namespace
        """The namespace to list in, or None for all."""
        self.unread: list[str] = []
        """What could not be listed. Each has been reported; a command that needed all of it must fail."""
        self._forbidden: list[str] = []
        self._has_read = False
        self._ignored: dict[str, bool] = {}

    @cached_property
    def resources(self) -> list[Resource]:
        """Every resource, in the order in which kubectl prefers them."""

        def read(entry: tuple[str, list[str]]) -> list[Resource]:
            try:
                return discovery.resources(self.client, *entry)
            except ApiError as error:  # An aggregated API that is down must not hide the others.
                self.cannot_read(f"group {entry[0]}", error)
                return []

        groups = discovery.groups(self.client)
        with ThreadPoolExecutor(8) as pool:
            return [resource for found in pool.map(read, groups.items()) for resource in found]

    def resource(self, kind: str) -> Resource:
        """Find a resource by plural, singular, kind or short name, with or without `.version.group`."""
        name, _, group = kind.lower().partition(".")
        for resource in self.resources:
            groups = (resource.group, f"{resource.version}.{resource.group}")
            in_group = not group or any(f"{each}.".startswith(f"{group}.") for each in groups)
            if in_group and name in (resource.plural, resource.kind.lower(), *resource.aliases):
                return resource
        hint = suggest(kind, {each for r in self.resources for each in (r.name, *r.aliases)})
        raise Expected(
            f"the cluster has no resource type {kind!r}" + (f"; {hint}" if hint.endswith("?") else "")
        )

    def object(self, target: str) -> tuple[Resource, Json]:
        kind, _, name = target.partition("/")
        if not kind or not name or "/" in name:
            raise Expected(f"{target!r} is not KIND/NAME, as in service/web")
        resource = self.resource(kind)
        return resource, self.client.get(resource.path(self.namespace, name))

    def listable(self) -> list[Resource]:
        """What can be listed and changed in the scope. Events are many, and nobody deploys them."""
        self._require_scope()
        return [
            resource
            for resource in self.resources
            if {"list", "patch"} <= set(resource.verbs)
            and resource.plural != "events"
            and (resource.namespaced or self.scope is None)
        ]

    def _require_scope(self) -> None:
        """A list in a misspelt namespace is empty, which would read as good news."""
        try:
            if self.scope:
                self.client.get(discovery.NAMESPACES.path(name=self.scope))
        except ApiError as error:
            if error.status != 403:
                raise

    def ignores(self, namespace: str) -> bool:
        """Whether a namespace's label keeps the webhook out of it."""
        if namespace and namespace not in self._ignored:
            self._ignored[namespace] = False
            with suppress(ApiError):
                labels = metadata_map(self.client.get(discovery.NAMESPACES.path(name=namespace)), "labels")
                self._ignored[namespace] = labels.get(IGNORE) == "true"
        return self._ignored.get(namespace, False)

    def scan(self, resources: Iterable[Resource]) -> Iterator[tuple[Resource, Json]]:
        """Yield the metadata of each object in the scope."""
        for resource in resources:
            try:
                for listed in self.client.items(resource.path(self.scope), metadata_only=True):
                    yield resource, listed
                self._has_read = True
            except ApiError as error:
                if error.status in (0, 401):
                    raise
                if error.status != 404:
                    self.cannot_read(resource.name, error)

    def cannot_read(self, what: str, error: ApiError) -> None:
        self.unread.append(what)
        if error.status == 403:
            self._forbidden.append(what)
        else:
            output.note(f"cannot read {what}: {error}")

    def excuse_forbidden(self) -> bool:
        """In one namespace, few users may list every kind. Name those that they may not, and say if any."""
        if not (self.scope and self._has_read and self._forbidden):
            return False
        output.note(left_out(self._forbidden))
        self.unread = [each for each in self.unread if each not in self._forbidden]
        return True

    def require_all_read(self) -> None:
        if self.unread:
            raise Expected(f"the result is incomplete: no permission or no answer for {_a_few(self.unread)}")
