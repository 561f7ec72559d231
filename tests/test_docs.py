"""The manual's policies are valid and its links lead somewhere. A cluster test runs its commands."""

import re

import pytest
import yaml

from tests.test_chart_render import render
from tests.testbed import REPOSITORY
from webhook.policy import parse_policy, preset_names

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return [(page.name, text) for page in PAGES for text in pattern.findall(page.read_text())]


@pytest.mark.parametrize("text", [pytest.param(text, id=page) for page, text in blocks("yaml")])
def test_yaml_examples(text):
    first, *_ = yaml.safe_load_all(text)
    if first.get("kind") == "Policy":
        assert parse_policy(text).rules
    elif first.keys() & {"policy", "tls"}:
        assert parse_policy(render(first)["ConfigMap-policy"]["data"]["policy.yaml"]).rules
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


def test_each_preset_has_a_section():
    headings = re.findall(r"^## (.*)", (REPOSITORY / "docs/presets.md").read_text(), re.MULTILINE)
    assert set(preset_names()) <= {word for heading in headings for word in heading.split()}
