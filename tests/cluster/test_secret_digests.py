"""Whoever may read only a Secret's metadata must not be able to confirm a guess at its values."""

import base64
import json

from tests.testbed.api import reference
from tests.testbed.arena import HELD, OPERATOR, Arena
from tests.testbed.command import data, fieldkeeper
from tests.testbed.processes import wait_for
from webhook.core.digests import Digests

RULES = [
    {
        "name": "keys",
        "resources": ["secrets"],
        "keep": ["data.*"],
        "match": {"names": "keys"},
        "of": "operator",
    },
    {
        "name": "whole",
        "resources": ["secrets"],
        "keep": ["data"],
        "match": {"names": "whole"},
        "of": "operator",
    },
]
POLICY = {"presets": [], "writers": {"operator": {"users": [OPERATOR]}}, "rules": RULES}
GITS, ROTATED = (base64.b64encode(text).decode() for text in (b"1234", b"9876"))


def fought(namespace, name):
    arena = Arena(namespace, reference("v1", "Secret", name) | {"data": {"pin": GITS}})
    arena.deploy()
    arena.patch({"data": {"pin": ROTATED}})
    return arena


def unkeyed(arena):
    """What anyone can work out from the uid and a guess."""
    return Digests(arena.live["metadata"]["uid"], True)


def is_guessable(arena):
    digests, values = unkeyed(arena), [GITS, ROTATED, {"pin": GITS}, {"pin": ROTATED}]
    guesses = [*map(digests.of, values), digests.packed_leaves({"pin": GITS})]
    return any(f'"{guess}"' in arena.held for guess in guesses)


def test_replicas_share_the_key_and_keep_it(release, tenant):
    release.install({"policy": POLICY})
    probe = reference("v1", "Secret", "probe", "default")
    release.wait_until_called(probe)
    arenas = [fought(tenant, name) for name in ("keys", "whole")]
    assert not any(map(is_guessable, arenas))
    key = release.reference("Secret", "fieldkeeper-digests")
    stored = release.api.get(key)["data"]
    release.api.patch(key, {"data": None})
    wait_for(lambda: release.api.get(key).get("data") == stored, "the key to be put back")

    for pod in release.pods:
        release.start()
        pod.stop()
    for arena in arenas:
        arena.assert_at_peace()
        assert arena.live["data"] == {"pin": ROTATED}
    said = data(fieldkeeper("explain", "secret/keys", "-n", tenant.name, "-o", "json", plane=release.plane))
    assert [(each["path"], each["evidence"]) for each in said["kept"]] == [("data.pin", "hold")]
    assert arenas[0].deploy({"data": {"pin": "AAAA"}})["data"] == {"pin": "AAAA"}


def test_the_digests_of_an_earlier_release_are_replaced(namespace, webhooks):
    arena = fought(namespace, "whole")
    digests = unkeyed(arena)
    hold = {
        "of": "operator",
        "stored": digests.of({"pin": ROTATED}),
        "displaced": [digests.of({"pin": GITS})],
    }
    text = json.dumps({"v": 1, "holds": {"data": hold | {"shape": digests.packed_leaves({"pin": GITS})}}})
    arena.patch({"metadata": {"annotations": {HELD: text}}})
    assert is_guessable(arena)
    namespace.use(webhooks.serving(POLICY))
    assert arena.deploy()["data"] == {"pin": ROTATED}
    assert list(arena.holds) == ["data"] and not is_guessable(arena)
    arena.assert_at_peace()
