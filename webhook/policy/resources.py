"""A resource's `plural.group`, from its kind or its short name. The chart's `fieldkeeper.resource` agrees."""

import re
from functools import cache
from importlib.resources import files

import yaml

_KIND = re.compile(r"([A-Z][A-Za-z0-9]*)\.([a-z0-9.*-]+)")


@cache
def known() -> dict[str, str]:
    """Each spelling of a well-known resource, with its group and without."""
    table = yaml.safe_load(files("webhook.policy").joinpath("resources.yaml").read_bytes())
    return {
        spelling: resource
        for resource, names in table.items()
        for name in (resource.partition(".")[0], *names)
        for spelling in (name, name + "".join(resource.partition(".")[1:]))
    }


def resource_named(text: str) -> str:
    """Return the text itself if it is not understood. Another group's kind gets the usual plural."""
    if found := known().get(text.lower()):
        return found
    if kind := _KIND.fullmatch(text):
        name = re.sub(r"([^aeiou])y$", r"\1ie", kind[1].lower())
        return f"{re.sub(r'(ss|us|x|ch|sh)$', lambda end: end[0] + 'e', name).removesuffix('s')}s.{kind[2]}"
    return text
