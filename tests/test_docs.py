"""The manual's policies are valid and its links lead somewhere. Cluster tests run its commands."""

import re

import pytest
import yaml

from tests.test_chart_render import render
from tests.testbed import REPOSITORY
from webhook import __version__
from webhook.policy import parse_policy, preset_names

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
OUTSIDE_THE_MANUAL = {"internals", "correctness", "peers", "performance", "faults"}


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [(page.name, text) for page in PAGES for text in pattern.findall(page.read_text())]


def transcript(name):
    """The commands of a page's console blocks, each with the output that is shown."""
    text = "".join(text for page, text in blocks("console") if page == name)
    return [step.partition("\n")[::2] for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]


def test_the_readme_shows_what_the_tutorial_runs():
    shown = transcript("README.md")
    assert shown and set(shown) <= set(transcript("tutorial.md"))
    rule = (REPOSITORY / "examples/tutorial/rule.yaml").read_text()
    assert {("README.md", rule), ("tutorial.md", rule)} <= set(blocks("yaml"))


def test_the_manual_stays_short():
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md")]
    assert (
        sum(len(page.read_text().split()) for page in pages if page.stem not in OUTSIDE_THE_MANUAL) < 12_500
    )


@pytest.mark.parametrize("text", [pytest.param(text, id=page) for page, text in blocks("yaml")])
def test_yaml_examples(text):
    first, *_ = yaml.safe_load_all(text)
    if "scenarios" in first:
        assert first["git"] and all(scenario["steps"] for scenario in first["scenarios"].values())
    elif first.get("kind") == "Policy":
        assert parse_policy(text).rules
    elif first.keys() & {"policy", "tls"}:
        rendered = render(first)["ConfigMap-policy"]["data"]["policy.yaml"]
        assert parse_policy(rendered).rules
    else:
        assert first.keys() & {"apiVersion", "metadata"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


def test_each_preset_has_a_row_that_says_what_it_was_read_from_and_whether_that_ran():
    page = (REPOSITORY / "docs/presets.md").read_text()
    rows = re.findall(r"^\| (.+) \| .+ \| .*\d.* \| .*(?:real|imitated).* \|$", page, re.MULTILINE)
    assert set(re.findall(r"`(.+?)`", " ".join(rows))) == set(preset_names())


def test_the_changelog_and_the_install_page_are_of_this_version():
    assert re.findall(r"^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text(), re.MULTILINE)[0] == __version__
    for file in (REPOSITORY / "docs/install.md", *REPOSITORY.glob("examples/install/*")):
        assert set(re.findall(r"(?<![\d.])\d+\.\d+\.\d+(?!\.\d)", file.read_text())) == {__version__}
