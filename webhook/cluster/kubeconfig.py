"""Reading a kubeconfig as kubectl does."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import quote

from kubernetes.config import kube_config

from webhook.core.values import Json


def load(paths: str, context: str | None, configuration: Json) -> tuple[str | None, list[tuple[str, str]]]:
    """Fill in the configuration. Return the context's namespace, and the headers for its user's `as`."""
    loader = _loader(paths, context)
    with _logged_errors_raised():
        loader.load_and_set(configuration)
    namespace = loader.current_context["context"].get("namespace")
    user = loader._user  # noqa: SLF001 - the loader shows it nowhere else
    return namespace, list(_impersonation(user.value if user else {}))


def _impersonation(user: Json) -> Iterator[tuple[str, str]]:
    """The package ignores these keys of a kubeconfig's user."""
    for key, header in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")):
        if user.get(key):
            yield header, str(user[key])
    for group in user.get("as-groups") or ():
        yield "Impersonate-Group", str(group)
    for key, values in (user.get("as-user-extra") or {}).items():
        yield from ((f"Impersonate-Extra-{quote(key, safe='')}", str(value)) for value in values)


def _loader(paths: str, context: str | None) -> Json:
    """Unlike kubectl, the package takes the last file's current context, and refuses an empty file."""
    merger = kube_config.KubeConfigMerger("")
    for path in filter(os.path.exists, map(os.path.expanduser, paths.split(os.pathsep))):
        with suppress(kube_config.ConfigException):
            merger.load_config(path)
    if merger.config is None:
        raise kube_config.ConfigException("it is missing or empty")
    named = [context, *(each.get("current-context") for each in merger.config_files.values())]
    if not (context := next(filter(None, named), None)):
        raise kube_config.ConfigException("it has no current context; give --context")
    if all(each["name"] != context for each in merger.config.value["contexts"]):
        raise kube_config.ConfigException(f"it has no context {context!r}")
    return kube_config.KubeConfigLoader(merger.config, active_context=context, config_base_path=None)


@contextmanager
def _logged_errors_raised() -> Iterator[None]:
    """When a credential plugin fails, the package only logs that, and goes on with no credentials."""

    def refuse(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and record.module == "kube_config":
            raise kube_config.ConfigException(f"its credential plugin failed: {record.getMessage()}")
        return True

    logging.root.addFilter(refuse)
    try:
        yield
    finally:
        logging.root.removeFilter(refuse)
