import base64
import gzip
import json

import pytest

from tests.testbed.api import reference
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.documents import annotations
from webhook import manifests
from webhook.background import Expected
from webhook.cli import helm
from webhook.core.writers import LAST_APPLIED

PLAIN = """
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {type: ExternalName, externalName: db.example.com}
---
# Nothing here.
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: listed, annotations: {note: "<é> & \\u2028"}}
    data: {revision: "REVISION", day: 2024-01-01, time: 1:30, sign: =}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: NAMESPACE}
---
apiVersion: example.com/v1
kind: Oddity
metadata: {name: odd}
spec:
  numbers: [010, 0o17, 0x1F, 1_000, 1e3, 1.10, 1.0, 09, 0.00001, 1e-7, 1e21, -0b11, +.5]
  words: [y, No, on, "on", !!str 5, _1]
  1: one
  base: &base {a: 1, b: 1}
  derived: {<<: *base, b: 2}
"""
SKIPPED = """
apiVersion: v1
kind: Secret
metadata: {name: password}
stringData: {password: hunter2}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: flux, labels: {helm.toolkit.fluxcd.io/name: app}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: gone}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: large}
data: {text: LARGE}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: taken, annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}
""".replace("LARGE", "x" * 270_000)


def install(namespace, directory, tool, text, driver="secret", name="app"):
    (directory / "templates").mkdir(exist_ok=True)
    (directory / "Chart.yaml").write_text("{apiVersion: v2, name: app, version: 1.0.0}")
    (directory / "templates" / "all.yaml").write_text(text)
    arguments = ["upgrade", "--install", name, directory, "-n", namespace.name]
    succeeded(namespace.plane.run(tool, *arguments, HELM_DRIVER=driver))


def backfill(namespace, *arguments):
    return fieldkeeper("backfill", *arguments, "-n", namespace.name, "-o", "json", plane=namespace.plane)


def results(done):
    return {each["object"].partition("/")[2]: each["result"] for each in data(done)}


@pytest.fixture(scope="module")
def oddities(plane):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    crd = reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "oddities.example.com")
    crd["spec"] = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": "Oddity", "plural": "oddities"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    plane.api.apply(crd, "test")
    succeeded(plane.run("kubectl", "wait", "--for=condition=Established", "crd/oddities.example.com"))


@pytest.mark.parametrize(("tool", "driver"), [("helm3", "configmap"), ("helm4", "secret")])
def test_kubectl_finds_every_object_unchanged(namespace, tmp_path, oddities, tool, driver):
    for revision in ("1", "2"):
        text = PLAIN.replace("NAMESPACE", namespace.name).replace("REVISION", revision)
        install(namespace, tmp_path, tool, text, driver=driver)
    service = reference("v1", "Service", "db", namespace.name)
    before = namespace.api.get(service)
    assert set(results(backfill(namespace, "app", "--dry-run")).values()) == {"would annotate"}
    assert namespace.api.get(service) == before

    assert list(results(backfill(namespace, "app")).values()) == ["annotated"] * 4
    after = namespace.api.get(service)
    assert after["spec"] == before["spec"]
    assert annotations(after).keys() - annotations(before).keys() == {LAST_APPLIED}
    assert set(results(backfill(namespace, "--all")).values()) == {"unchanged"}

    applied = namespace.plane.run("kubectl", "apply", "-n", namespace.name, "-f", "-", stdin=text)
    assert [line.split()[1] for line in succeeded(applied).splitlines()] == ["unchanged"] * 4
    assert applied.stderr == ""


def test_what_is_skipped(namespace, tmp_path):
    install(namespace, tmp_path, "helm4", SKIPPED)
    namespace.api.delete(reference("v1", "ConfigMap", "gone", namespace.name))
    done = backfill(namespace, "app")
    assert results(done) == dict.fromkeys(["password", "flux", "gone", "large", "taken"], "skipped")
    assert len({each["reason"] for each in data(done)}) == 5
    assert results(backfill(namespace, "app", "--overwrite"))["taken"] == "annotated"


def stored(content):
    return base64.b64encode(base64.b64encode(content)).decode()


def test_the_highest_deployed_revision_counts_and_damage_is_one_line(namespace):
    assert_refused(backfill(namespace, "app"), "no deployed release 'app'")
    for version, status in (("9", "deployed"), ("10", "deployed"), ("11", "failed")):
        secret = reference("v1", "Secret", f"sh.helm.release.v1.app.v{version}")
        secret["metadata"]["labels"] = {"owner": "helm", "name": "app", "status": status, "version": version}
        namespace.create(secret | {"data": {"release": stored(b"junk")}})
    assert_refused(backfill(namespace, "app"), "app.v10 is damaged")


def packed(manifest):
    return gzip.compress(json.dumps({"manifest": manifest}).encode())


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[]",
        packed("a")[:-9],
        packed(3),
        packed("a: ["),
        packed("kind: Pod"),
        gzip.compress(b" " * (65 << 20)),
    ],
    ids=range(7),
)
def test_a_damaged_release(content):
    with pytest.raises(Expected):
        helm.decode(stored(content), True, "default", "release")


def test_aliases_cannot_expand_without_bound(monkeypatch):
    monkeypatch.setattr(manifests, "MAX_NODES", 10_000)
    bomb = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    for text in (bomb, "&a [*a]"):
        with pytest.raises(Expected, match="aliases"):
            manifests.documents(text, "file")
