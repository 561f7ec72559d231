"""People in an incident, with the real kubectl, against each real deployer."""

from tests.peers.deployers import EVERY_KIND
from tests.peers.story import Play, Story
from tests.peers.waiting import until
from tests.testbed.command import fieldkeeper
from tests.testbed.deployers.base import checked
from tests.testbed.documents import Object, annotations, labels, merged
from tests.testbed.incident import containers, web

IGNORE = "fieldkeeper.io/ignore"


def _kubectl(play: Play, *words: str) -> None:
    checked(play.cluster.plane.run("kubectl", *words, "-n", play.namespace))


def _git(play: Play, image: str = "api:1") -> Object:
    return merged(merged(web(), containers(image)), {"metadata": {"namespace": play.namespace}})


def held_fix(play: Play) -> None:
    """A count and an image are fixed by hand. Git then changes the image, and the hold runs out."""
    git, api = _git(play), play.cluster.api

    def hold(span: str) -> bool:
        words = ("hold", "deploy/web", "-n", play.namespace, "--for", span, "--reason", "an incident")
        return fieldkeeper(*words, plane=play.cluster.plane).returncode == 0

    def deployed(image: str) -> tuple[int, str]:
        play.deploy_forcing_once([_git(play, image)])
        spec = api.get(git)["spec"]
        return spec["replicas"], spec["template"]["spec"]["containers"][0]["image"]

    deployed("api:1")
    play.expect("the hold is taken", hold("1h"), play.has_webhook)
    _kubectl(play, "scale", "deploy/web", "--replicas=3")
    _kubectl(play, "set", "image", "deploy/web", "app=api:fix")
    deployed("api:1")
    play.expect("after two deploys", deployed("api:1"), play.side((2, "api:1"), (3, "api:fix")))
    play.expect("after a commit", deployed("api:2"), (play.side(2, 3), "api:2"))
    if hold("1s"):
        until(lambda: '"ended"' in annotations(api.get(git))["fieldkeeper.io/held"], "the hold's end")
    play.expect("after the end", deployed("api:2"), (2, "api:2"))


def ignore_label(play: Play) -> None:
    """The deployer has the namespace among its manifests too."""
    home = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": play.namespace}}
    git = [home, _git(play)]
    play.deployer.deploy(git)
    for text, wanted in ((f"{IGNORE}=true", play.has_webhook), (f"{IGNORE}-", False)):
        for target in ("deploy/web", f"namespace/{play.namespace}"):
            _kubectl(play, "label", target, text)
        for _ in range(2):
            play.deployer.deploy(git)
        play.expect(
            f"after {text}", [IGNORE in labels(play.cluster.api.get(each)) for each in git], [wanted] * 2
        )


STORIES = [Story("incident", held_fix, each) for each in EVERY_KIND]
STORIES += [Story("incident", ignore_label, each) for each in ("flux", "kapp")]
