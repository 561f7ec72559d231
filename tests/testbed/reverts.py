"""A steady stream of applies, each of which would revert Flagger's selector."""

import threading
from typing import Self

import httpx

from tests.testbed.api import ApiError
from tests.testbed.deployers.flux import Flux
from tests.testbed.fights import flagger_service
from tests.testbed.namespace import Namespace
from tests.testbed.processes import wait_for


class RevertStream:
    """A context manager. Several writers run at once, so that the API server connects to each replica."""

    def __init__(self, namespace: Namespace, writers: int = 3, pause: float = 0.03) -> None:
        fight = flagger_service(namespace, "flux")
        fight.round()
        self.kept = 0
        self.failures: list[str] = []
        self.reverts: list[dict[str, str]] = []
        self._selector = fight.stored()["spec"]["selector"]
        assert self._selector != fight.manifest["spec"]["selector"]
        self._manifest = namespace.place(fight.manifest)
        self._api, self._pause = fight.deployer.api, pause
        self._counting, self._done = threading.Lock(), threading.Event()
        self._threads = [threading.Thread(target=self._write, daemon=True) for _ in range(writers)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()

    def assert_unbroken(self, more: int = 20) -> None:
        """Lets `more` applies pass, and checks all of them since the start."""
        goal = self.kept + more
        wait_for(lambda: self.kept >= goal or self.failures or self.reverts, f"{more} more applies")
        assert not self.failures, f"{len(self.failures)} writes failed, first with {self.failures[0]}"
        assert not self.reverts, f"a revert got through: {self.reverts[0]}"

    def _write(self) -> None:
        while not self._done.wait(self._pause):
            try:
                stored = self._api.apply(self._manifest, Flux.manager, force=True).object
            except (ApiError, httpx.TransportError) as error:
                self.failures.append(str(error))
                continue
            if stored["spec"]["selector"] != self._selector:
                self.reverts.append(stored["spec"]["selector"])
                continue
            with self._counting:
                self.kept += 1
