"""The peak memory of `fieldkeeper fights` over many objects, while each of them changes."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tests.testbed import REPOSITORY
from tests.testbed.api import reference
from tests.testbed.control_plane import ControlPlane
from tests.testbed.documents import Object
from tests.testbed.usage import memory_mib

OBJECTS = 10_000


def deployment(number: int) -> Object:
    """About 4 KB as stored, with its managedFields."""
    labels = {"app": f"app-{number}", "team": "search", "tier": "web"}
    env = [{"name": f"SETTING_{n}", "value": os.urandom(12).hex()} for n in range(16)]
    container = {"name": "app", "image": f"registry.example.com/app:{number}", "env": env}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return reference("apps/v1", "Deployment", f"app-{number}", "default") | {"spec": spec}


def peak(plane: ControlPlane) -> float:
    objects = [deployment(number) for number in range(OBJECTS)]

    def scale(obj: Object, replicas: int = 3, manager: str = "scaler") -> None:
        plane.api.patch(obj, {"spec": {"replicas": replicas}}, manager=manager)

    # A shell's background job ignores this signal, and the watcher would inherit that and never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda obj: plane.api.create(obj, manager="helm") and None, objects))
        command = [sys.executable, "-m", "webhook", "fights", "-A", "-d", "1h", "-o", "json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(
            command, env=plane.environment(), cwd=REPOSITORY, text=True, **pipes
        ) as watcher:
            try:
                assert watcher.stderr.readline().startswith("watching")
                list(pool.map(scale, objects))
                for _ in range(2):
                    scale(objects[0], 2, "helm")
                    scale(objects[0])
                time.sleep(3)
                size = memory_mib(watcher.pid, "VmHWM")
            finally:
                watcher.send_signal(signal.SIGINT)
            # The fight came last, so the watcher has kept up with all before it.
            assert len(json.loads(watcher.stdout.read())) == 1
    return size
