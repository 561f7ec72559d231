"""Deployers and controllers that write many objects at a bounded rate, and check every answer."""

import random
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.testbed import crds
from tests.testbed.api import Api, ApiError, reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object, annotations, labels, load_yaml, merged
from tests.testbed.installation import Installation
from tests.testbed.namespace import Namespace

HELD = "fieldkeeper.io/held"
WRITERS = 3
"""Of each side."""
LONGEST_SECONDS = 3600

_TUNER = "system:serviceaccount:tuning:tuner"
_POLICY = {
    "writers": {"tuner": {"users": [_TUNER], "fieldManagers": ["tuner"]}},
    "rules": [{"name": "size", "resources": ["configmaps"], "keep": ["data.size"], "of": "tuner"}],
}
_REFUSE = {"outage": "refuse"}
_GUARDED = _POLICY | {
    "presets": ["ack", {"name": "flagger"} | _REFUSE, "kapp"],
    "rules": [rule | _REFUSE for rule in _POLICY["rules"]],
}


class Subject:
    """One object with one contested field, and what Git and the controller last said about it."""

    controller: str
    git_may_change = False
    """Whether an edit of the contested field in Git is to land."""

    def __init__(self, namespace: Namespace, number: int) -> None:
        self.name, self.namespace = f"app-{number}", namespace.name
        self.manager = ("kustomize-controller", "helm-controller")[number // 2 % 2]
        self.turn = threading.Lock()
        self.revision, self.declared, self.declared_is_new = 0, "git-0", True
        self.stored: str | None = None
        self.unsure = False
        """A write got no answer, so it may have been stored."""
        self.exposed = False
        """It was written during a fault, so it may lack a hold."""
        self.held = False

    def manifest(self) -> Object:
        raise NotImplementedError

    def change(self, value: str) -> Object:
        raise NotImplementedError

    def value(self, obj: Object) -> str | None:
        raise NotImplementedError

    def next_value(self) -> str:
        raise NotImplementedError

    def apply(self, api: Api, dry_run: bool = False) -> Object:
        flux = api.acting_as(f"system:serviceaccount:flux-system:{self.manager}", self.manager)
        return flux.apply(self.manifest(), self.manager, force=True, dry_run=dry_run).object

    def _base(self, kind: str) -> Object:
        metadata = {"labels": {"revision": str(self.revision)}}
        return merged(reference("v1", kind, self.name, self.namespace), {"metadata": metadata})


class Service(Subject):
    """Flagger's selector, which stays while the Canary exists."""

    controller = "system:serviceaccount:flagger-system:flagger"

    def __init__(self, namespace: Namespace, number: int) -> None:
        super().__init__(namespace, number)
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name}
        spec = {"targetRef": target, "service": {"port": 80}, "analysis": {"iterations": 1}}
        namespace.create(reference("flagger.app/v1beta1", "Canary", self.name) | {"spec": spec})

    def manifest(self) -> Object:
        port = {"name": "http", "port": 80, "protocol": "TCP", "targetPort": 3000}
        return merged(self._base("Service") | {"spec": {"ports": [port]}}, self.change(self.declared))

    def change(self, value: str) -> Object:
        return {"spec": {"selector": {"app": value}}}

    def value(self, obj: Object) -> str | None:
        return obj["spec"].get("selector", {}).get("app")

    def next_value(self) -> str:
        return f"{self.name}-primary"


class ConfigMap(Subject):
    """A value that a controller keeps tuning, and that Git changes now and then."""

    controller = _TUNER
    git_may_change = True

    def manifest(self) -> Object:
        return merged(self._base("ConfigMap") | {"data": {"engine": "lru"}}, self.change(self.declared))

    def change(self, value: str) -> Object:
        return {"data": {"size": value}}

    def value(self, obj: Object) -> str | None:
        return obj.get("data", {}).get("size")

    def next_value(self) -> str:
        return f"tuned-{random.randrange(10**9)}"


class Load:
    """Different objects are written at once, but each by one writer at a time, so every answer is exact."""

    def __init__(self, namespace: Namespace, objects: int, rate: float, guarded: bool = False) -> None:
        self._guarded = guarded
        self._api, self._pause = namespace.api, 2 * WRITERS / rate
        self.violations: list[str] = []
        self.fault = self.api_server_down = False
        self._counts: Counter[str] = Counter()
        self._counting, self._done = threading.Lock(), threading.Event()
        *self.subjects, self._sentinel = [
            (Service, ConfigMap)[number % 2](namespace, number) for number in range(objects + 1)
        ]
        for subject in (*self.subjects, self._sentinel):
            self._take_turn(subject, self._deploy)
            self._take_turn(subject, self._control)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._done.clear()
        turns = [self._edit_and_deploy, self._control] * WRITERS
        threads = [threading.Thread(target=self._write, args=[turn], daemon=True) for turn in turns]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._done.set()
            for thread in threads:
                thread.join()

    def counts(self) -> Counter[str]:
        """Of `writes`, reverts `kept` out and let `through`, Git's `changes`, and writes `unanswered`.

        With `outage: refuse` also of writes `refused`, and of reverts let through on `unheld` objects.
        """
        with self._counting:
            return self._counts.copy()

    def is_protected(self) -> bool:
        """Whether a revert would be undone now, by a dry run on an object that nobody writes."""
        try:
            return self._sentinel.value(self._sentinel.apply(self._api, True)) == self._sentinel.stored
        except (ApiError, httpx.TransportError):
            return False

    def check_all_held(self) -> None:
        """One round may still make a hold that an outage prevented. In the next, every revert is undone."""
        for subject in self.subjects:
            if subject.exposed or subject.declared_is_new:
                self._take_turn(subject, self._deploy)
            if subject.stored == subject.declared:
                self._take_turn(subject, self._control)
            subject.exposed = False
            self._take_turn(subject, self._deploy)
            if HELD not in annotations(self._api.get(subject.manifest())):
                self.violations.append(f"{subject.name} ends without a hold")

    def _write(self, turn: Callable[[Subject], None]) -> None:
        due = time.monotonic() + random.uniform(0, self._pause)
        end = due + LONGEST_SECONDS
        while not self._done.wait(due - time.monotonic()) and due < end:
            due = max(due + self._pause, time.monotonic())
            # A controller soon notices that its value is gone.
            lost = [each for each in self.subjects if each.stored == each.declared]
            self._take_turn(random.choice(lost if lost and turn == self._control else self.subjects), turn)

    def _take_turn(self, subject: Subject, turn: Callable[[Subject], None]) -> None:
        with subject.turn:
            was_down = self.api_server_down
            subject.exposed |= self.fault
            try:
                if subject.unsure:
                    subject.stored, subject.unsure = subject.value(self._api.get(subject.manifest())), False
                    subject.declared_is_new &= subject.stored != subject.declared
                turn(subject)
                self._count("writes")
            except (ApiError, httpx.TransportError) as error:
                due = self._guarded and subject.held and turn != self._control
                if due and "outage.fieldkeeper.io" in str(error) and (subject.exposed or self.fault):
                    return self._count("refused")
                subject.unsure = True
                self._count("unanswered")
                invalid = isinstance(error, ApiError) and error.code in (400, 409, 422)
                if invalid or "webhook" in str(error) or not (was_down or self.api_server_down):
                    self.violations.append(f"a write to {subject.name} was refused: {error}")
            except Exception as error:
                self.violations.append(f"{subject.name} could not be checked: {error!r}")
            subject.exposed |= self.fault

    def _edit_and_deploy(self, subject: Subject) -> None:
        if random.random() < 0.2:
            subject.revision += 1
            self._count("changes")
            if subject.git_may_change and random.random() < 0.5:
                subject.declared, subject.declared_is_new = f"git-{subject.revision}", True
        self._deploy(subject)

    def _deploy(self, subject: Subject) -> None:
        before, guarded = subject.stored, self._guarded and subject.held
        stored = subject.apply(self._api)
        self._check(
            subject, stored, {subject.declared} if subject.declared_is_new else {subject.declared, before}
        )
        if labels(stored) != {"revision": str(subject.revision)}:
            self.violations.append(f"{subject.name} lacks Git's revision {subject.revision}")
        if not subject.declared_is_new and before != subject.declared:
            lost = "unheld" if self._guarded and not guarded else "through"
            self._count("kept" if subject.stored == before else lost)
            if subject.stored != before and guarded:
                self.violations.append(f"a revert of {subject.name} got through, although it is guarded")
            if subject.stored != before and not (subject.exposed or self.fault):
                self.violations.append(f"a revert of {subject.name} got through, with no fault to blame")
        subject.declared_is_new = False

    def _control(self, subject: Subject) -> None:
        if subject.stored == subject.declared:
            subject.exposed = self.fault
        value, controller = (
            subject.next_value(),
            self._api.acting_as(subject.controller, subject.controller.rpartition(":")[2]),
        )
        self._check(subject, controller.patch(subject.manifest(), subject.change(value)).object, {value})

    def _check(self, subject: Subject, stored: Object, allowed: set[str | None]) -> None:
        subject.stored, subject.held = subject.value(stored), HELD in annotations(stored)
        expected = merged(subject.manifest(), subject.change(subject.stored or ""))
        sections = {key: value for key, value in expected.items() if key in ("spec", "data")}
        intact = all(fields.items() <= stored[key].items() for key, fields in sections.items())
        foreign = annotations(stored).keys() - {HELD} or labels(stored).keys() ^ {"revision"}
        if (
            subject.stored not in allowed
            or not intact
            or foreign
            or stored.get("data") != sections.get("data")
        ):
            self.violations.append(f"{subject.name} is damaged: expected one of {allowed} in {stored}")

    def _count(self, what: str) -> None:
        with self._counting:
            self._counts[what] += 1


@contextmanager
def installed(
    objects: int, rate: float, guarded: bool = False, earlier: Path | None = None
) -> Iterator[tuple[Installation, Load]]:
    """A control plane with the chart's defaults and one more rule, and objects that all have a hold.

    `earlier` is the tree of another release, which is then the one installed.
    """
    with tempfile.TemporaryDirectory() as directory, ControlPlane(Path(directory)) as plane:
        crds.install(plane.api, crds.stand_ins())
        with Installation(plane, show_logs=False) as release:
            release.values = {"service": {"port": 8443}, "policy": _GUARDED if guarded else _POLICY}
            if earlier:
                release.chart = earlier / "charts" / "fieldkeeper"
                (chart,) = load_yaml(release.chart / "Chart.yaml")
                release.images |= {chart["appVersion"]: earlier}
            release.install()
            release.wait_until_called(reference("v1", "ConfigMap", "probe", "default"))
            yield release, Load(Namespace(plane), objects, rate, guarded)


def verdict(violations: list[str]) -> int:
    """Print the outcome, and return the exit status."""
    for violation in violations[:20]:
        print(f"violation: {violation}")
    print(f"{len(violations)} violations")
    return 1 if violations else 0
