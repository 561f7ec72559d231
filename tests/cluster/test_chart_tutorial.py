"""Follows docs/tutorial.md on the installed chart, and compares what each command prints."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import yaml

from tests.test_docs import transcript
from tests.testbed import REPOSITORY, tools
from tests.testbed.installation import Installation
from tests.testbed.processes import wait_for

CART = yaml.safe_load((REPOSITORY / "examples/tutorial/cart.yaml").read_text())


def pattern(shown):
    """`...` stands for any text. A rate depends on the machine's speed."""
    rate = r"\d+\.\d"
    text = r"\s+".join(rate if re.fullmatch(rate, word) else re.escape(word) for word in shown.split())
    return re.compile(text.replace(re.escape("..."), ".*"), re.DOTALL)


def stop(child):
    if child.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGTERM)
        child.wait()


def wait_for_the_policy(release):
    def text(name):
        return release.api.get(release.reference("ConfigMap", name)).get("data", {}).get("policy.yaml")

    wait_for(lambda: text("fieldkeeper-last-good") == text("fieldkeeper-policy"), "the new policy")
    release.wait_until_called(CART | {"metadata": {"name": "probe", "namespace": "tutorial"}})


def test_the_tutorial(chart_plane, tmp_path):
    for name in ("examples", "charts"):
        (tmp_path / name).symlink_to(REPOSITORY / name)
    for name, tool in (("helm", "helm4"), ("kubectl", "kubectl")):
        (tmp_path / name).symlink_to(tools.find(tool))
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.defpath])
    shell = {"shell": True, "cwd": tmp_path, "env": chart_plane.environment() | {"PATH": path}, "text": True}

    with Installation(chart_plane, namespace="fieldkeeper") as release, ExitStack() as background:
        release.install({"replicaCount": 1})
        for command, shown in transcript("tutorial.md"):
            if command.endswith("&"):
                child = subprocess.Popen(command.removesuffix("&"), start_new_session=True, **shell)
                background.callback(stop, child)
            elif command == "kill $!":
                background.close()
            else:
                with release.running_hooks():
                    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **shell)
                print(f"$ {command}\n{done.stdout}")
                assert done.returncode == 0
                assert pattern(shown).fullmatch(done.stdout.strip())
            if command.startswith("helm upgrade"):
                wait_for_the_policy(release)
        assert "selfService" not in release.api.get(release.policy_map)["data"]["policy.yaml"]
