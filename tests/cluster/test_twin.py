"""A short twin test: the known histories, and some random ones. `make twin` is the long one."""

from collections.abc import Iterator

import pytest

from tests.testbed import crds
from tests.testbed.webhooks import Webhooks
from tests.twin.bed import Bed
from tests.twin.history import STORIES, draw
from tests.twin.known import KNOWN
from tests.twin.run import play
from tests.twin.thrift import ThriftyPlane
from tests.twin.twins import ENDED, FIGHTS
from webhook.policy import preset_names


@pytest.fixture(scope="module")
def bed(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Bed]:
    """On a plane of its own, since these webhooks hand values back in every namespace."""
    directory = tmp_path_factory.mktemp("twin")
    with ThriftyPlane(directory / "plane") as plane, Webhooks(directory) as webhooks:
        crds.install(plane.api, crds.stand_ins())
        yield Bed(plane, webhooks)


def test_every_preset_has_a_story() -> None:
    assert {story.preset for story in STORIES.values()} >= set(preset_names())


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_history(bed: Bed, name: str) -> None:
    result = play(bed, KNOWN[name])
    assert not result.fault, str(result)
    assert result.history.steps == KNOWN[name].steps


def test_random_histories(bed: Bed) -> None:
    results = [play(bed, draw(seed)) for seed in range(8)]
    assert [str(result) for result in results if result.fault] == []
    fights, ended = (sum(result.counts[name] for result in results) for name in (FIGHTS, ENDED))
    assert ended > fights / 2 > 0
