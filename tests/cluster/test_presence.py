"""Watches and live reads agree on when a resource is gone, and take nothing else for that."""

import threading
from collections.abc import Iterator
from contextlib import suppress

import pytest

from tests.testbed import crds
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object
from tests.testbed.processes import wait_for
from webhook.cluster.client import ApiError, Client
from webhook.cluster.live import LiveCluster
from webhook.cluster.presence import Gone, Presence
from webhook.cluster.relations import Relations
from webhook.core.paths import parse
from webhook.core.rules import Exists


@pytest.fixture(scope="module")
def own_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    with ControlPlane(tmp_path_factory.mktemp("presence")) as plane:
        yield plane


class Tuners:
    """A resource in a group of its own, and whether one of its objects names the Service `wiki`."""

    def __init__(self, plane: ControlPlane, group: str) -> None:
        self.api, self.group, self.name = plane.api, group, f"tuners.{group}"
        self.definition = crds.definition(group, "v1", "Tuner", "tuners", {})
        self.client = Client.from_kubeconfig(str(plane.kubeconfig))
        self.lost: list[str | None] = []
        self._condition = Exists(self.name, (parse("spec.service"),), None, None)
        self.relations = Relations(self.client, self.name, (self._condition,), self.lost.append)

    def install(self) -> None:
        crds.install(self.api, [self.definition])
        self.add()

    def add(self) -> None:
        tuner = reference(f"{self.group}/v1", "Tuner", "one", "default")
        self.api.create(tuner | {"spec": {"service": "wiki"}})

    def serve(self, **served: bool) -> None:
        first = self.definition["spec"]["versions"][0]
        versions = [
            first | {"name": name, "served": on, "storage": name == "v1"} for name, on in served.items()
        ]
        self.api.patch(self.definition, {"spec": {"versions": versions}})

    def register_aggregated_api(self) -> Object:
        """Its Service does not exist, so nothing is dialled."""
        spec = {"group": self.group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
        spec["service"] = {"namespace": "default", "name": "missing"}
        api_service = reference("apiregistration.k8s.io/v1", "APIService", f"v1.{self.group}")
        self.api.create(api_service | {"spec": spec})
        wait_for(lambda: self.live() is None, "the aggregated API to be registered")
        return api_service

    def watched(self) -> bool | None:
        return self.relations.exists(self._condition, "services", "default", "wiki")

    def live(self) -> bool | None:
        return LiveCluster(self.client).exists(self._condition, "services", "default", "wiki")


@pytest.fixture
def tuners(own_plane: ControlPlane, request: pytest.FixtureRequest) -> Iterator[Tuners]:
    made = Tuners(own_plane, request.node.name.replace("_", "-") + ".example.com")
    yield made
    made.relations.watch.stop()


def test_a_new_crd_is_seen_before_it_is_served(tuners: Tuners) -> None:
    tuners.relations.watch.start()
    wait_for(lambda: tuners.watched() is False, "the resource to count as gone")
    assert tuners.live() is False
    tuners.definition["spec"]["versions"][0]["served"] = False
    tuners.api.create(tuners.definition)
    assert tuners.live() is None
    # Sooner than the next look at discovery.
    wait_for(lambda: tuners.watched() is None, "the watch to see the CRD", timeout=3)
    tuners.serve(v1=True)
    wait_for(lambda: tuners.relations.watch.up, "the watch to list")
    tuners.add()
    assert tuners.live() is True
    wait_for(tuners.watched, "the watch to see the object")


def test_a_version_that_is_no_longer_served(tuners: Tuners) -> None:
    tuners.install()
    watch = tuners.relations.watch
    watch.start()
    wait_for(lambda: watch.up, "the watch to list")

    def has_listed_again() -> bool:
        assert tuners.live() is not False and tuners.watched()
        return len(tuners.lost) > 1

    tuners.serve(v1=False, v2=True)
    wait_for(has_listed_again, "the watch to move to v2")
    tuners.serve(v1=False, v2=False)
    wait_for(lambda: "no version" in str(watch.failure), "the watch to find no version")
    assert (tuners.watched(), tuners.live(), watch.up) == (True, None, False)
    assert "default" not in tuners.lost


def test_an_aggregated_api_that_is_down(tuners: Tuners) -> None:
    api_service = tuners.register_aggregated_api()
    tuners.relations.watch.start()
    wait_for(lambda: tuners.relations.watch.tried, "the watch to try")
    assert (tuners.watched(), tuners.live(), tuners.lost) == (None, None, [])
    tuners.api.delete(api_service)
    wait_for(lambda: tuners.watched() is False, "the resource to count as gone")
    assert tuners.live() is False


def test_a_starting_api_server(tuners: Tuners, own_plane: ControlPlane) -> None:
    tuners.install()
    aggregated = Tuners(own_plane, "aggregated.example.com")
    aggregated.register_aggregated_api()
    answers: dict[str, set[type]] = {
        name: set() for name in (tuners.name, aggregated.name, "horizontalpodautoscalers.autoscaling")
    }
    started = threading.Event()

    def keep_asking(name: str) -> None:
        while not started.wait(0.005):
            with suppress(ApiError):
                answers[name].add(type(Presence(tuners.client, name).locate()))

    own_plane.stop_api_server()
    assert tuners.live() is None
    threads = [threading.Thread(target=keep_asking, args=[name]) for name in answers]
    for thread in threads:
        thread.start()
    try:
        own_plane.start_api_server()
        wait_for(lambda: answers[tuners.name], "an answer")
    finally:
        started.set()
        for thread in threads:
            thread.join()
    assert [name for name, seen in answers.items() if Gone in seen] == []
