"""A manual hold under the real Argo CD, which compares an object again only once that has changed."""

import pytest

from tests.cluster.test_argocd import SERVER_SIDE_DIFF, both_applies, with_options
from tests.cluster.test_chart_manual_holds import FIXED, GITS, VALUES
from tests.cluster.test_chart_unforced import install
from tests.testbed.argocd import ArgoCd
from tests.testbed.command import succeeded
from tests.testbed.control_plane import ControlPlane
from tests.testbed.git import Repository
from tests.testbed.incident import Incident
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for


@pytest.fixture(scope="module")
def argo(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chart-argocd")
    with ControlPlane(directory) as plane, ArgoCd(plane) as running, Installation(plane) as release:
        install(release, VALUES)
        yield running


@both_applies
def test_an_incident(argo, tmp_path, apply):
    app, repository = Incident(Namespace(argo.plane)), Repository(tmp_path / "repository")
    source = {"repoURL": repository.url, "path": "."}
    application = with_options(
        argo.application(app.namespace.name, source, app.namespace.name), apply, SERVER_SIDE_DIFF
    )
    revision = repository.commit({"web.json": app.git})
    argo.api.create(application)
    argo.wait_until_synced(application, revision)

    def assert_at_peace(state):
        """An edit that falls into a comparison shows as OutOfSync for a moment."""
        argo.wait_until_synced(application, revision)
        before, lapses = app.live, argo.times_out_of_sync(application)
        assert argo.refresh(application)["sync"]["status"] == "Synced"
        assert (app.live, app.state, argo.times_out_of_sync(application)) == (before, state, lapses)

    for end in (lambda: app.hold(span="3s"), lambda: succeeded(app.run("release"))):
        app.hold()
        app.fix()
        assert_at_peace(FIXED)
        end()
        wait_for(lambda: app.state == GITS, "Git's values, with no refresh", 60)
        argo.wait_until_synced(application, revision)

    app.hold(span="1s")
    wait_for(lambda: "ended" in app.record, "a hold with no edits to end")
    assert_at_peace(GITS)
    argo.api.delete(application)
