"""What else may refuse a write: admission policies and validating webhooks, each for one namespace."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

from tests.testbed.api import Api, ApiError, reference
from tests.testbed.documents import Object
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for
from tests.testbed.serving import Server

_VERSION = "admissionregistration.k8s.io/v1"
_PROBE = "admission-probe"


def _rules(resources: list[str]) -> list[Object]:
    """Updates of these resources, and the creation of a ConfigMap, by which `is_in_force` asks."""
    asked = [(name, "UPDATE") for name in resources] + [("configmaps", "CREATE")]
    return [
        {"apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": [operation]}
        for name, operation in asked
        for plural, _, group in [name.partition(".")]
    ]


def is_in_force(api: Api, namespace: str, name: str) -> bool:
    try:
        api.create(reference("v1", "ConfigMap", f"{_PROBE}.{name}", namespace), dry_run=True)
    except ApiError as error:
        if name in str(error):
            return True
        raise
    return False


def policy_objects(name: str, resources: list[str], checks: list[str], labels: Object) -> list[Object]:
    """A ValidatingAdmissionPolicy and its binding, for the namespaces with these labels."""
    expressions = [f"request.name != '{_PROBE}.{name}'"]
    expressions += [f"request.operation == 'CREATE' || ({check})" for check in checks]
    policy = reference(_VERSION, "ValidatingAdmissionPolicy", name)
    policy["spec"] = {
        "matchConstraints": {
            "resourceRules": _rules(resources),
            "namespaceSelector": {"matchLabels": labels},
        },
        "validations": [{"expression": each, "message": f"check {n}"} for n, each in enumerate(expressions)],
    }
    binding = reference(_VERSION, "ValidatingAdmissionPolicyBinding", name)
    return [policy, binding | {"spec": {"policyName": name, "validationActions": ["Deny"]}}]


@contextmanager
def _in_force(api: Api, namespace: str, name: str, objects: list[Object]) -> Iterator[str]:
    made = [api.create(each).object for each in objects]
    try:
        wait_for(lambda: is_in_force(api, namespace, name), f"{name} to be in force")
        yield name
    finally:
        for each in made:
            api.delete(each)


def admission_policy(api: Api, namespace: str, resource: str, *checks: str) -> AbstractContextManager[str]:
    """It gives the policy's name."""
    name, labels = f"policy-{namespace}", {"kubernetes.io/metadata.name": namespace}
    return _in_force(api, namespace, name, policy_objects(name, [resource], [*checks], labels))


@contextmanager
def validating_webhook(
    namespace: Namespace, resource: str, allows: Callable[[Object], bool]
) -> Iterator[str]:
    """`allows` gets each review's request, and may take its time."""
    name, certificate = f"{namespace.name}.example.com", namespace.plane.certificate

    def answer(path: str, headers: object, body: bytes) -> tuple[int, bytes]:
        review = json.loads(body)
        asked = review.pop("request")
        allowed = allows(asked) if asked["operation"] == "UPDATE" else asked["name"] != f"{_PROBE}.{name}"
        response = {"uid": asked["uid"], "allowed": allowed, "status": {"message": "not like this"}}
        return 200, json.dumps(review | {"response": response}).encode()

    with closing(Server(answer, "application/json", certificate)) as server:
        entry = {
            "name": name,
            "clientConfig": {"url": server.url, "caBundle": certificate.bundle},
            "rules": _rules([resource]),
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace.name}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        configuration = reference(_VERSION, "ValidatingWebhookConfiguration", name) | {"webhooks": [entry]}
        with _in_force(namespace.api, namespace.name, name, [configuration]):
            yield name
