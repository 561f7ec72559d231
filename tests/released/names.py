"""The public names of the package, each with its arguments. As a program, it prints them for a release."""

import importlib
import inspect
import pkgutil
from enum import Enum
from functools import cached_property

import webhook


def _arguments(value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:
        return []
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    stars[inspect.Parameter.KEYWORD_ONLY] = ":"
    return [stars.get(p.kind, "") + p.name + ("" if p.default is p.empty else "=") for p in parameters]


def arguments_of(value):
    """An optional one ends with `=`, and one that goes only by keyword starts with `:`."""
    is_enum = isinstance(value, type) and issubclass(value, Enum)
    return _arguments(value) if callable(value) and not is_enum else []


def _own(module):
    for name, value in vars(module).items():
        if name.startswith("_") or inspect.ismodule(value):
            continue
        exported = name in getattr(module, "__all__", ())
        constant = name.isupper() and f"\n{name}" in inspect.getsource(module)
        if exported or constant or (callable(value) and getattr(value, "__module__", "") == module.__name__):
            yield name, value


def public_names():
    for found in pkgutil.walk_packages(webhook.__path__, "webhook."):
        if "._" in found.name:
            continue
        for name, value in _own(importlib.import_module(found.name)):
            yield f"{found.name}:{name}", [] if name.isupper() else arguments_of(value)
            for member, item in vars(value).items() if isinstance(value, type) else ():
                kinds = (property, cached_property, classmethod, staticmethod, Enum)
                if not member.startswith("_") and (inspect.isfunction(item) or isinstance(item, kinds)):
                    yield f"{found.name}:{name}.{member}", arguments_of(getattr(value, member))


if __name__ == "__main__":
    for name, arguments in sorted(public_names()):
        print(name, *arguments)
