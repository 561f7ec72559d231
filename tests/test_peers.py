"""`make peers` says what its directory lacks. The stories themselves need the real programs."""

import json

import pytest

from tests.peers.__main__ import main

FLUX_CRD = {
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "kustomizations.kustomize.toolkit.fluxcd.io"},
}


@pytest.fixture
def refusal(capsys, monkeypatch):
    monkeypatch.setattr("tests.peers.__main__.isolate", lambda: pytest.fail("it would have started"))

    def run(*arguments):
        assert main(list(map(str, arguments))) == 2
        return [line.strip() for line in capsys.readouterr().err.splitlines()]

    return run


def test_each_missing_thing_is_named(tmp_path, refusal):
    (tmp_path / "kustomize-controller").touch(0o755)
    (tmp_path / "kapp").touch(0o644)
    (tmp_path / "crds").mkdir()
    (tmp_path / "crds" / "flux.yaml").write_text(json.dumps(FLUX_CRD))
    (tmp_path / "crds" / "torn.yaml").write_text("{")
    assert refusal(tmp_path, "flagger") == [
        f"error: the stories cannot be played from {tmp_path}:",
        "crds/torn.yaml: cannot be read as YAML",
        "flagger: no such program; it comes from fluxcd/flagger",
        "crds/*.yaml: no file defines canaries.flagger.app; it comes from fluxcd/flagger",
        "crds/*.yaml: no file defines metrictemplates.flagger.app; it comes from fluxcd/flagger",
        "crds/*.yaml: no file defines alertproviders.flagger.app; it comes from fluxcd/flagger",
        "kapp: not executable",
    ]


def test_only_what_the_chosen_stories_need_is_asked_for(tmp_path, refusal):
    said = " ".join(refusal(tmp_path, "ack/steady/kapp"))
    assert "ack-elbv2-controller: no such program" in said and "kapp: no such program" in said
    assert "flagger" not in said and "kustomize" not in said


def test_wrong_arguments(tmp_path, refusal):
    assert "make peers PEERS=DIRECTORY" in refusal("")[0]
    assert "is not a directory" in refusal(tmp_path / "absent")[0]
    assert "no story matches 'stedy'" in refusal(tmp_path, "stedy")[0]
