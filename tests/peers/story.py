"""A story, and one playing of it: in a namespace of its own, without the webhook or with it."""

import threading
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tests.peers.cluster import Cluster
from tests.peers.deployers import DEPLOYER_PROGRAMS, DEPLOYERS
from tests.peers.supplies import ACK, FLAGGER, KAPP, RELOADER, ROLLOUTS
from tests.peers.waiting import settled
from tests.testbed.api import reference
from tests.testbed.deployers.base import DeployError
from tests.testbed.documents import Object

# The HPA is part of kube-controller-manager.
_PROGRAMS = {
    "flagger": FLAGGER,
    "chart": KAPP,
    "autoscaling": None,
    "incident": None,
    "argo-rollouts": ROLLOUTS,
    "reloader": RELOADER,
}


@dataclass(frozen=True)
class Story:
    preset: str
    script: Callable[["Play"], None]
    deployer: str
    # It starts before the chart is installed, and calls `Play.wait_for_install`.
    starts_early: bool = False

    @property
    def name(self) -> str:
        return f"{self.preset}/{self.script.__name__.replace('_', '-')}/{self.deployer}"

    @property
    def programs(self) -> set[str]:
        return {_PROGRAMS.get(self.preset, ACK), DEPLOYER_PROGRAMS.get(self.deployer)} - {None}

    def matches(self, pattern: str) -> bool:
        """Whether a glob matches one part of the name, or several in a row."""
        return fnmatchcase(f"/{self.name}/", f"*/{pattern}/*")


@dataclass(frozen=True)
class Between:
    """An expectation that equals any number from `low` to `high`."""

    low: float
    high: float = float("inf")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | float) and self.low <= other <= self.high

    def __str__(self) -> str:
        return f"at least {self.low}" if self.high == float("inf") else f"{self.low} to {self.high}"


@dataclass(frozen=True)
class Figure:
    got: object
    wanted: object

    @property
    def holds(self) -> bool:
        return self.wanted == self.got


class Play:
    def __init__(self, story: Story, cluster: Cluster) -> None:
        self.story, self.cluster = story, cluster
        self.has_webhook = cluster.values is not None
        self.namespace = story.name.replace("/", "-")
        self.figures: dict[str, Figure] = {}
        # Why the story did not get to its end.
        self.error: str | None = "not played"
        # Set when the chart may be installed, as far as this story goes.
        self.ready_for_install = threading.Event()
        self.cleanup = ExitStack()

    @property
    def passed(self) -> bool:
        return self.error is None and all(figure.holds for figure in self.figures.values())

    def run(self) -> None:
        try:
            with self.cleanup:
                self.cluster.api.create(reference("v1", "Namespace", self.namespace))
                self.deployer = DEPLOYERS[self.story.deployer](self.cluster, self.namespace, self.cleanup)
                self.story.script(self)
            self.error = None
        except Exception as error:
            self.error = f"{type(error).__name__}: {' '.join(str(error).split())}"
            (self.cluster.directory / f"{self.namespace}.traceback").write_text(traceback.format_exc())
        finally:
            self.ready_for_install.set()

    def deploy_forcing_once(self, manifests: list[Object]) -> bool:
        """Returns whether Helm 4 met a conflict, which is then forced."""
        try:
            self.deployer.deploy(manifests)
        except DeployError as error:
            if "conflict" not in str(error):
                raise
            flags, self.deployer.flags = self.deployer.flags, ["--force-conflicts"]
            self.deployer.deploy(manifests)
            self.deployer.flags = flags
            return True
        return False

    def wait_for_install(self) -> None:
        self.ready_for_install.set()
        self.cluster.installed.wait()

    def side(self, without: object, with_webhook: object) -> object:
        return with_webhook if self.has_webhook else without

    def expect(self, what: str, got: object, wanted: object) -> None:
        """Records a figure. One that is not as wanted fails the story, which still plays on."""
        assert what not in self.figures, what
        self.figures[what] = Figure(got, wanted)

    def expect_soon(self, what: str, read: Callable[[], object], wanted: object, lasting: float = 3) -> None:
        self.expect(what, settled(read, wanted, lasting), wanted)
