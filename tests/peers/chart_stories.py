"""fieldkeeper's own chart, rendered by Helm and deployed by the real kapp."""

import json
import subprocess

import yaml

from tests.peers.story import Play, Story
from tests.peers.supplies import KAPP
from tests.peers.waiting import PATIENCE
from tests.testbed.control_plane import ControlPlane
from tests.testbed.deployers.base import checked
from tests.testbed.documents import objects_in
from tests.testbed.installation import CHART, RELEASE, Installation
from tests.testbed.processes import wait_for


def redeploy(play: Play) -> None:
    """The chart is deployed again and again. The side with no webhook lacks its rebase rules."""
    directory = play.cluster.directory / "chart"
    with ControlPlane(directory) as plane, Installation(plane, show_logs=False) as release:

        def deploy(*flags: str) -> None:
            arguments = ("template", RELEASE, CHART, "-n", release.namespace, "--values=-", *flags)
            text = checked(plane.run("helm4", *arguments, stdin=json.dumps(release.values))).stdout
            objects = objects_in(text)
            ruled = [each for each in objects if play.has_webhook or "kapp" not in each["metadata"]["name"]]
            command = [play.cluster.supplies.program(KAPP), "deploy", "--app=keeper", "--file=-", "--yes"]
            options = {"input": yaml.safe_dump_all(ruled), "env": plane.environment(), "timeout": PATIENCE}
            checked(subprocess.run([*command, "--wait=false"], capture_output=True, text=True, **options))

        def state() -> list[str]:
            own = [release.reference("Secret", "fieldkeeper-ca"), last_good, release.registration]
            return [plane.api.get(each)["metadata"]["resourceVersion"] for each in own]

        last_good = release.reference("ConfigMap", "fieldkeeper-last-good")
        deploy()
        release.route()
        release.start()
        release.wait_until_called()
        wait_for(lambda: plane.api.get(last_good).get("data"), "the last good policy to be saved")
        trusted, before = release.trusted(), state()
        deploy()
        deploy()
        play.expect("objects rewritten", sum(map(str.__ne__, before, state())), play.side(3, 0))
        if play.has_webhook:
            release.pods[0].kill()
            rules = [entry.get("rules") for entry in plane.api.get(release.registration)["webhooks"]]
            deploy("--set=webhook.timeoutSeconds=9")
            entries = plane.api.get(release.registration)["webhooks"]
            play.expect("a new timeout lands", {entry["timeoutSeconds"] for entry in entries}, {9})
            stay = [entry.get("rules") for entry in entries] == rules and release.trusted() == trusted
            play.expect("the rules and the CA stay", stay, True)


STORIES = [Story("chart", redeploy, "kapp")]
