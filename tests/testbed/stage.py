"""A namespace of the real API server as a stage for scenarios."""

import time
from collections.abc import Callable
from typing import Any

from tests.testbed.api import ApiError
from tests.testbed.controllers import Ack, Controller, Flagger, Person, Skiperator
from tests.testbed.deployers import DEPLOYERS, Deployer, DeployError
from tests.testbed.documents import Object, content, merge_patch, merged
from tests.testbed.namespace import Namespace
from tests.testbed.outcome import Outcome
from tests.testbed.scenario import Scenario
from tests.testbed.webhooks import Webhooks
from webhook.offline.stage import Refused

STAND_INS: dict[str | None, Callable[..., Controller]] = {
    None: Controller,
    "flagger": Flagger,
    "ack": Ack,
    "skiperator": Skiperator,
}
WATCH_DELAY = 0.15
"""Seconds for a change to reach the webhook's watches, which show nobody how far they have got."""


class Cluster:
    """With `webhooks=None` there is no webhook. With `matched` it is behind its own match condition."""

    def __init__(
        self, scenario: Scenario, namespace: Namespace, webhooks: Webhooks | None, matched: bool
    ) -> None:
        self._scenario, self._namespace, self._api = scenario, namespace, namespace.api
        self._webhooks, self._matched = webhooks, matched
        self._deployers: dict[str, Deployer] = {}
        self._context: dict[str, Object] = {}
        self._controllers = {
            name: STAND_INS[each.like](self._api, **each.model_dump(exclude_unset=True, exclude={"like"}))
            for name, each in {None: scenario.controller, **scenario.controllers}.items()
            if each
        }

    def switch_webhook(self, on: bool) -> None:
        if self._webhooks:
            kubeconfig = self._namespace.plane.kubeconfig if self._scenario.watches else None
            webhook = self._webhooks.serving(self._scenario.policy, kubeconfig) if on else None
            self._namespace.use(webhook.behind_match_condition() if webhook and self._matched else webhook)

    def create_context(self, objects: list[Object]) -> None:
        for obj in objects:
            self._context[f"{obj['kind']}/{obj['metadata']['name']}"] = obj
            self._namespace.create(obj)
        if objects:
            self._let_watches_catch_up()

    def change_context(self, name: str, change: Object) -> None:
        if name == "Namespace":
            self._api.patch(self._namespace.object, change)
        else:
            obj = self._context[name] = merged(self._context.get(name), change)
            if self._api.find(placed := self._namespace.place(obj)):
                self._api.patch(placed, change)
                if "status" in change:
                    self._api.patch(placed, change, subresource="status")
            else:
                self._namespace.create(obj)
        self._let_watches_catch_up()

    def delete_context(self, name: str) -> None:
        self._api.delete(self._namespace.place(self._context[name]))
        self._let_watches_catch_up()

    def deploy(self, deployer: str, manifest: Object) -> list[str]:
        return _answered(self._deployer(deployer).deploy, manifest)

    def orphan(self, deployer: str, manifest: Object) -> list[str]:
        return _answered(self._deployer(deployer).orphan, manifest)

    def drift(self, deployer: str, manifest: Object) -> Object | None:
        return self._deployer(deployer).drift(manifest)

    def write(self, controller: str | None, manifest: Object, change: Object) -> list[str]:
        return _answered(self._controllers[controller].write, self._namespace.place(manifest), change)

    def run_stand_in(self, controller: str | None, action: str, manifest: Object) -> list[str]:
        """`action` is reconcile or resync."""
        return _answered(getattr(self._controllers[controller], action), self._namespace.place(manifest))

    def kubectl(self, verb: str, manifest: Object, change: Object) -> list[str]:
        return _answered(Person(self._api).kubectl, verb, self._namespace.place(manifest), change)

    def stored(self, manifest: Object) -> Object | None:
        return self._api.find(self._namespace.place(manifest))

    def difference(self, before: Object | None, after: Object | None, excused: str | None) -> str | None:
        if before is None or after is None:
            return None if before is after else "the object was created or deleted"
        if records := self._deployer(excused).bookkeeping if excused else ():
            without = {"metadata": {"annotations": dict.fromkeys(records)}}
            wrote = merged(content(before), without) != merged(content(after), without)
        else:
            wrote = Outcome(before, after, []).wrote
        change = merge_patch(content(before), content(after))
        return f"a write changed {change or 'only managedFields or status'}" if wrote else None

    def _deployer(self, name: str) -> Deployer:
        if name not in self._deployers:
            self._deployers[name] = DEPLOYERS[name](self._namespace)
        return self._deployers[name]

    def _let_watches_catch_up(self) -> None:
        if self._webhooks and self._scenario.watches:
            time.sleep(WATCH_DELAY)


def _answered(write: Callable[..., Outcome], *arguments: Any) -> list[str]:
    try:
        return [warning for warning in write(*arguments).warnings if "fieldkeeper" in warning]
    except (ApiError, DeployError) as error:
        raise Refused(str(error), getattr(error, "warnings", ())) from error
