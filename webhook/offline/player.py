"""Playing a scenario under one deployer."""

import json

from jsonpointer import EndOfList, resolve_pointer

from webhook.admission import wording
from webhook.background import Expected
from webhook.core.identity import same_content
from webhook.core.policy import NO_POLICY, Policy
from webhook.core.values import ABSENT, Json, equal, metadata_map
from webhook.offline.layout import merge_patch
from webhook.offline.scenario import Controller, Scenario, Step
from webhook.offline.store import Client, Conflict, Store, resource_of
from webhook.offline.world import ListedWorld
from webhook.offline.writers import DEPLOYERS

_NAMESPACE = "default"


class Unmet(Exception):
    pass


class Player:
    def __init__(self, scenario: Scenario, deployer: str, policy: Policy) -> None:
        self._scenario, self._deployer, self._policy = scenario, deployer, policy
        self._namespace = scenario.git["metadata"].get("namespace", _NAMESPACE)
        self._git = self._placed(scenario.git)
        self._deployed: dict[str, Json] = {}
        self._context = {
            f"{obj['kind']}/{obj['metadata']['name']}": self._placed(obj) for obj in scenario.context or ()
        }
        self._world = ListedWorld(None if scenario.context is None else list(self._context.values()))
        first_switch = next((step.webhook for step in scenario.steps if step.action == "webhook"), False)
        resource = scenario.resource or resource_of(self._git)
        self._store = Store(resource, policy if first_switch is False else NO_POLICY, self._world)

    def _placed(self, obj: Json) -> Json:
        return merge_patch({"metadata": {"namespace": self._namespace}}, obj)

    def play(self) -> str | None:
        """Return what went wrong, if anything."""
        for number, step in enumerate(self._scenario.steps, 1):
            applies = self._deployer not in step.unless and self._deployer in (step.only or [self._deployer])
            try:
                for _ in range(step.times if applies else 0):
                    self._play(step)
            except Unmet as error:
                return f"step {number} ({step.action or 'check'}): {error}"
        return None

    def _play(self, step: Step) -> None:
        store, before = self._store, self._store.object
        store.reviews.clear()
        refusal = None
        try:
            self._act(step)
        except Conflict as conflict:
            refusal = str(conflict)
        said = [
            wording.describe(reason, decision.writer)
            for _, decision in store.reviews
            for reason in decision.reasons
            if reason.outcome in wording.VISIBLE
        ]
        if any(decision.denied for _, decision in store.reviews):
            refusal = "403: " + wording.denial(said)
        if step.fails is None and refusal:
            raise Unmet(f"the write is refused: {refusal}")
        if step.fails is not None and not (refusal and _has_all(refusal, step.fails)):
            raise Unmet(f"expected a refusal with {step.fails!r}, got {refusal or 'none'}")
        for pointer, wanted in step.expect.items():
            found = resolve_pointer(store.object, pointer, ABSENT)
            found = "$absent" if found is ABSENT or isinstance(found, EndOfList) else found
            if not (found != "$absent" if wanted == "$present" else equal(found, wanted)):
                shown = "another value" if store.resource == "secrets" else json.dumps(found)
                raise Unmet(f"{pointer} is {shown}; expected {json.dumps(wanted)}")
        if step.quiet is not None and step.quiet != _is_unchanged(before, store.object):
            raise Unmet("the object changed" if step.quiet else "the object did not change")
        wanted = step.warning
        if isinstance(wanted, bool) and wanted != bool(said):
            raise Unmet(f"the warnings are {said}")
        if isinstance(wanted, str | list) and not any(_has_all(line, wanted) for line in said):
            raise Unmet(f"no warning has {wanted!r}; the warnings are {said}")

    def _act(self, step: Step) -> None:
        action = step.action
        if action in ("deploy", "git"):
            name, self._git = step.by or self._deployer, merge_patch(self._git, step.git)
            DEPLOYERS[name](self._store, self._git, self._deployed.get(name))
            self._deployed[name] = self._git
        elif action == "write":
            controller = self._scenario.controllers[step.by] if step.by else self._scenario.controller
            self._write(controller or Controller(user=""), step.write)
        elif action == "scale":
            self._write(
                Controller(user="person", agent="kubectl", request="scale"),
                {"spec": {"replicas": step.scale}},
            )
        elif action in ("edit", "patch", "label", "annotate"):
            metadata = {"labels": step.label} if action == "label" else {"annotations": step.annotate}
            change = step.edit or step.patch or {"metadata": metadata}
            self._store.update(merge_patch(self._live(), change), Client("person", f"kubectl-{action}"))
        elif action == "webhook":
            self._store.policy = NO_POLICY if step.webhook is False else self._policy
        elif action:
            self._change_context(step)

    def _live(self) -> Json:
        """A controller may create the object."""
        return self._store.object or self._bare()

    def _bare(self) -> Json:
        metadata = {key: self._git["metadata"][key] for key in ("name", "namespace")}
        return {"apiVersion": self._git["apiVersion"], "kind": self._git["kind"], "metadata": metadata}

    def _write(self, controller: Controller, change: Json) -> None:
        client = Client(controller.user, controller.agent, controller.request == "apply")
        if controller.request == "apply":
            self._store.apply(merge_patch(self._bare(), change), client, force=True)
        else:
            subresource = "scale" if controller.request == "scale" else ""
            self._store.update(merge_patch(self._live(), change), client, subresource)

    def _change_context(self, step: Step) -> None:
        for name, change in step.apply.items():
            kind, _, own = name.partition("/")
            fresh = self._placed({"kind": kind, "metadata": {"name": own}})
            self._context[name] = merge_patch(self._context.get(name, fresh), change)
            if "apiVersion" not in self._context[name]:
                raise Expected(f"{name} is not in the context, so it needs an apiVersion")
        if step.delete and self._context.pop(step.delete, None) is None:
            raise Expected(f"{step.delete} is not in the context; write it as Kind/name")
        self._world.objects = list(self._context.values())


def _has_all(text: str, wanted: str | list[str]) -> bool:
    parts = [wanted] if isinstance(wanted, str) else wanted
    return all(part[1:] not in text if part.startswith("!") else part in text for part in parts)


def _is_unchanged(before: Json, after: Json) -> bool:
    """kapp rewrites its record on each deploy; that is not the webhook's doing."""

    def annotations(obj: Json) -> dict[str, str]:
        return {k: v for k, v in metadata_map(obj, "annotations").items() if k != "kapp.k14s.io/original"}

    if before is None or after is None:
        return before is after
    return same_content(before, after, ("labels",)) and annotations(before) == annotations(after)
