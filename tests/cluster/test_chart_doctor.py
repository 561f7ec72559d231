"""`doctor` and `explain` against the installed chart."""

import json
import shutil

import pytest

from tests.cluster.test_chart_policy import BAD_POLICY
from tests.testbed import REPOSITORY
from tests.testbed.api import reference
from tests.testbed.command import data, fieldkeeper, succeeded
from tests.testbed.documents import annotations
from tests.testbed.fights import flagger_service
from tests.testbed.processes import wait_for
from webhook import __version__

TYPO = {"name": "typo", "resources": ["widgts.example.com"], "keep": ["spec.size"]}


def test_doctor(release, tenant):
    def doctor():
        done = fieldkeeper("doctor", "-o", "json", plane=release.plane)
        findings = json.loads(done.stdout)
        assert all(bool(each["fix"]) == (each["status"] != "ok") for each in findings)
        assert bool(done.returncode) == any(each["status"] == "error" for each in findings)
        return {(each["check"], each["status"]): each["finding"] for each in findings}

    assert ("registration", "error") in doctor()
    release.install({"replicaCount": 1, "webhook": {"failurePolicy": "Ignore"}})
    release.wait_until_called()
    healthy = doctor()
    assert [finding for (_, status), finding in healthy.items() if status != "ok"] == []
    assert {"policy", "registration", "certificate", "round trip", "rules"} <= {check for check, _ in healthy}
    assert ("ignores", "ok") not in healthy, "the chart's own rules for kapp are nobody's ignore settings"

    fight = flagger_service(tenant, "argocd")
    fight.round()
    name = annotations(fight.stored())["argocd.argoproj.io/tracking-id"].partition(":")[0]
    application = tenant.create(reference("argoproj.io/v1alpha1", "Application", name) | {"spec": {}})
    release.write_policy({"presets": ["flagger"], "rules": [TYPO]})
    wait_for(lambda: "widgts" in str(release.api.get(release.registration)), "the new rule")
    found = doctor()
    assert "widgts.example.com" in found["rules", "warning"]
    assert f"Application {name}" in found["Argo CD", "warning"]
    options = {"argocd.argoproj.io/compare-options": "ServerSideDiff=true"}
    sync = {"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}
    release.api.patch(application, {"metadata": {"annotations": options}, "spec": sync})

    wait_for(
        lambda: "widgts" in str(release.api.get(release.reference("ConfigMap", "fieldkeeper-last-good"))),
        "a save",
    )
    release.write_unreadable_policy(BAD_POLICY)
    release.pods[0].kill()
    release.set_ca_bundle(b"", "kubectl-edit")
    found = doctor()
    assert "last good policy" in found["policy", "error"]
    assert {("round trip", "error"), ("certificate", "error"), ("Argo CD", "ok")} <= found.keys()
    explained = data(fieldkeeper("explain", "svc/wiki", "-n", tenant.name, "-o", "json", plane=release.plane))
    assert "kapp/ownership" not in str(explained)
    assert explained["kept"]


@pytest.mark.parametrize("old", ["0.1.0", "0.1.9"])
def test_a_server_that_is_older_than_its_chart_is_named(release, tmp_path, old):
    """The test's pod has the old image too. That of 0.1.0 is caught before it runs, a later one by itself."""
    shutil.copytree(REPOSITORY / "webhook", tmp_path / "webhook")
    (tmp_path / "webhook" / "__init__.py").write_text(f'__version__ = "{old}"')
    release.images[old] = tmp_path
    labels = {"app.kubernetes.io/version": "9.0.0"}
    release.install({"replicaCount": 1, "image": {"tag": old}, "commonLabels": labels})
    release.wait_until_called()
    said = f"the server is version {old}, which is older than its chart, {__version__}"
    done = fieldkeeper("doctor", plane=release.plane)
    assert done.returncode == 1 and said in done.stdout
    assert said in release.test(passes=False)

    release.upgrade({"image": {"tag": ""}})
    release.roll()
    assert f"version {__version__} answered" in succeeded(fieldkeeper("doctor", plane=release.plane))
    release.test()
