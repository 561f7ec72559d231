"""The requests of `kapp deploy`, with its default rebase and label scoping rules."""

import hashlib

from tests.testbed.deployers.base import Deployer, DeployError
from tests.testbed.documents import ABSENT, Object, annotations, canonical, content, labels, merged, value_at
from tests.testbed.outcome import Outcome, observe

APP = "kapp.k14s.io/app"
ASSOCIATION = "kapp.k14s.io/association"
IDENTITY = "kapp.k14s.io/identity"
ORIGINAL = "kapp.k14s.io/original"
DIFF_MD5 = "kapp.k14s.io/original-diff-md5"
NO_SCOPING = "kapp.k14s.io/disable-default-label-scoping-rules"

APP_ID = "1712345678901234567"
WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")


class Kapp(Deployer):
    """It sends no field manager, so managedFields shows its User-Agent."""

    manager = "kapp"
    bookkeeping = (ORIGINAL, DIFF_MD5)

    def orphan(self, manifest: Object) -> Outcome:
        """What kapp does in place of a deletion under `kapp.k14s.io/delete-strategy: orphan`."""
        placed = self.namespace.place(manifest)
        patch = [
            {"op": "remove", "path": "/metadata/labels/kapp.k14s.io~1app"},
            {"op": "add", "path": "/metadata/labels/kapp.k14s.io~1orphaned", "value": ""},
        ]
        return observe(self.api, placed, lambda: self.api.patch(placed, patch, "json").warnings)

    def send(self, manifest: Object) -> list[str]:
        desired, live = _labelled(manifest), self.api.find(manifest)
        if live is None:
            first = self.api.create(_identified(desired))
        elif labels(live).get(APP, labels(desired)[APP]) != labels(desired)[APP]:
            raise DeployError("Ownership errors: the resource is associated with a different app")
        elif _is_current(live, desired):
            return []
        else:
            first = self.api.modify(live, lambda stored: _identified(_rebased(desired, stored)))
        if "kapp.k14s.io/disable-original" in annotations(desired):
            return first.warnings
        history = {ORIGINAL: canonical(desired), DIFF_MD5: _diff_md5(first.object, canonical(desired))}
        second = self.api.modify(
            desired, lambda stored: merged(stored, {"metadata": {"annotations": history}})
        )
        return first.warnings + second.warnings


def _md5(text: str) -> str:
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def _address(obj: Object) -> str:
    group, metadata = obj["apiVersion"].rpartition("/")[0], obj["metadata"]
    return f"{metadata.get('namespace', '')}/{group}/{obj['kind']}/{metadata['name']}"


def _labelled(manifest: Object) -> Object:
    """Adds kapp's labels, unless the manifest is already written as kapp would send it."""
    own = {APP: APP_ID, ASSOCIATION: f"v1.{_md5(_address(manifest))}"}
    own = {key: labels(manifest).get(key, value) for key, value in own.items()}
    result = merged(manifest, {"metadata": {"labels": own}})
    if manifest["kind"] in WORKLOADS:
        result = merged(result, {"spec": {"template": {"metadata": {"labels": own}}}})
    if NO_SCOPING not in annotations(manifest) and value_at(manifest, "/spec/selector") != ABSENT:
        if manifest["kind"] in WORKLOADS:
            result["spec"]["selector"].setdefault("matchLabels", {})[APP] = own[APP]
        elif (manifest["apiVersion"], manifest["kind"]) == ("v1", "Service"):
            result["spec"]["selector"][APP] = own[APP]
    return result


def _identified(obj: Object) -> Object:
    return merged(obj, {"metadata": {"annotations": {IDENTITY: f"v1;{_address(obj)};{obj['apiVersion']}"}}})


def _rebased(desired: Object, live: Object) -> Object:
    result = merged(desired, {})
    result["metadata"] = {**live["metadata"], "labels": labels(desired), "annotations": annotations(desired)}
    if (live["apiVersion"], live["kind"]) == ("v1", "Service"):
        for key in live["spec"].keys() & {"clusterIP", "healthCheckNodePort"}:
            result["spec"].setdefault(key, live["spec"][key])
    if live["kind"] == "ClusterRole" and "aggregationRule" in desired:
        result["rules"] = live.get("rules")
    for path in ("/spec", "/spec/conversion/webhook/clientConfig"):
        bundle, parent = value_at(live, f"{path}/caBundle"), value_at(result, path)
        if bundle != ABSENT and parent != ABSENT:
            parent.setdefault("caBundle", bundle)
    return result


def _compared(obj: Object) -> str:
    return canonical(
        merged(content(obj), {"metadata": {"annotations": dict.fromkeys([IDENTITY, *Kapp.bookkeeping])}})
    )


def _diff_md5(live: Object, original: str) -> str:
    """Changes exactly when the difference between the two does, which is all that kapp asks of it."""
    return _md5(_compared(live) + original)


def _is_current(live: Object, desired: Object) -> bool:
    original = annotations(live).get(ORIGINAL)
    if original and annotations(live).get(DIFF_MD5) == _diff_md5(live, original):
        return original == canonical(desired)
    return _compared(live) == _compared(_rebased(desired, live))
