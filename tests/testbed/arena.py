"""One object in a namespace, and the writers that meet on it."""

import json

from tests.testbed.api import reference
from tests.testbed.deployers import DEPLOYERS
from tests.testbed.documents import Object, annotations, merged
from tests.testbed.namespace import Namespace

HELD = "fieldkeeper.io/held"
OPERATOR = "system:serviceaccount:ops:operator"
BYSTANDER = "system:serviceaccount:elsewhere:program"


class Arena:
    def __init__(self, namespace: Namespace, git: Object, deployer: str = "flux") -> None:
        self.namespace, self.git, self.deployer = namespace, git, DEPLOYERS[deployer](namespace)
        self.address = namespace.place(reference(git["apiVersion"], git["kind"], git["metadata"]["name"]))

    @property
    def live(self) -> Object:
        return self.namespace.api.get(self.address)

    @property
    def held(self) -> str | None:
        return annotations(self.live).get(HELD)

    @property
    def holds(self) -> Object:
        return json.loads(self.held or "{}").get("holds", {})

    def deploy(self, change: Object | None = None) -> Object:
        self.git = merged(self.git, change or {})
        return self.deployer.deploy(self.git).after

    def assert_at_peace(self) -> None:
        """The first time, kapp rewrites its record."""
        if self.deployer.bookkeeping:
            self.deploy()
        assert not self.deployer.deploy(self.git).wrote
        assert not self.deployer.drift(self.git)

    def apply(self, fields: Object, user: str = OPERATOR, manager: str = "operator", **options) -> Object:
        api = self.namespace.api.acting_as(user, manager)
        return api.apply(merged(self.address, fields), manager, **options).object

    def patch(self, change: Object, user: str = OPERATOR, agent: str = "operator", **options) -> Object:
        return self.namespace.api.acting_as(user, agent).patch(self.address, change, **options).object
