"""Requests to the API server, as plain JSON.

The `kubernetes` package supplies credentials, their renewal and the connection pool. Its typed APIs are
left unimported: they would double the server's memory, and drop fields that they do not know.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import orjson
import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import kube_config
from kubernetes.config.incluster_config import InClusterConfigLoader

from webhook import __version__
from webhook.background import Expected
from webhook.core.values import Json

MANAGER = "fieldkeeper"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

_JSON = "application/json"
_METADATA = _JSON + ";as=PartialObjectMetadata{};g=meta.k8s.io;v=v1," + _JSON
_PAGE = 200


class ApiError(Expected):
    """`status` is the HTTP code, or 0 if there was no answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def losing_a_race() -> Iterator[None]:
    """Let a conflict pass: another replica wrote first, and a watch will bring what it wrote."""
    try:
        yield
    except ApiError as error:
        if error.status != 409:
            raise


class Client:
    def __init__(self, configuration: Json, namespace: str = "default") -> None:
        configuration.keep_alive = True
        configuration.connection_pool_maxsize = 32
        self.namespace = namespace
        self.timeout = 15.0
        self._configuration = configuration
        self._pool = RESTClientObject(configuration).pool_manager

    @classmethod
    def from_kubeconfig(cls, path: str | None = None, context: str | None = None) -> "Client":
        """Without a path, follow KUBECONFIG as kubectl does."""
        path = os.path.expanduser(path or os.environ.get("KUBECONFIG") or "~/.kube/config")
        configuration = Configuration()
        try:
            loader = _loader(path, context)
            with _logged_errors_raised():
                loader.load_and_set(configuration)
            namespace = loader.current_context["context"].get("namespace")
        except Exception as error:  # The loader lets all kinds of errors out; a YAML one quotes the file.
            known = isinstance(error, kube_config.ConfigException | OSError)
            raise ApiError(
                0, f"cannot use kubeconfig {path}: {error if known else 'it is malformed'}"
            ) from None
        return cls(configuration, namespace or "default")

    @classmethod
    def in_pod(cls, directory: str) -> "Client":
        configuration = Configuration()
        try:
            InClusterConfigLoader(f"{directory}/token", f"{directory}/ca.crt").load_and_set(configuration)
        except kube_config.ConfigException as error:
            raise ApiError(0, f"cannot use the service account in {directory}: {error}") from None
        namespace = Path(directory, "namespace")
        return cls(configuration, namespace.read_text().strip() if namespace.exists() else "default")

    def get(self, path: str, **query: object) -> Json:
        return self._call("GET", path, query)

    def find(self, path: str) -> Json:
        """Return None if there is no such object."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def create(self, path: str, body: Json, **query: object) -> Json:
        return self._call("POST", path, {"fieldManager": MANAGER} | query, body)

    def update(self, path: str, body: Json) -> Json:
        return self._call("PUT", path, {"fieldManager": MANAGER}, body)

    def patch(self, path: str, body: Json, kind: str = MERGE_PATCH, **query: object) -> Json:
        return self._call("PATCH", path, {"fieldManager": MANAGER} | query, body, content_type=kind)

    def pages(self, path: str, metadata_only: bool = False, **query: object) -> Iterator[Json]:
        """List in pages, so that a large collection is never in memory at once."""
        accept = _METADATA.format("List") if metadata_only else _JSON
        token = None
        while True:
            page = self._call("GET", path, query | {"limit": _PAGE, "continue": token}, accept=accept)
            page["items"] = page.get("items") or []
            token = page["metadata"].get("continue")
            yield page
            if not token:
                return

    def items(self, path: str, metadata_only: bool = False, **query: object) -> Iterator[Json]:
        for page in self.pages(path, metadata_only, **query):
            yield from page["items"]

    def watch(self, path: str, seconds: int, metadata_only: bool = False, **query: object) -> Iterator[Json]:
        """Yield events until the server ends the watch after `seconds`. Silence past that is an error."""
        query = query | {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        accept = _METADATA.format("") if metadata_only else _JSON
        with self._open("GET", path, query, None, accept, _JSON, seconds * 1.2) as response:
            for line in response:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                yield event

    def _call(
        self,
        method: str,
        path: str,
        query: dict[str, object],
        body: Json = None,
        accept: str = _JSON,
        content_type: str = _JSON,
    ) -> Json:
        with self._open(method, path, query, body, accept, content_type, self.timeout) as response:
            return orjson.loads(response.read())

    @contextmanager
    def _open(
        self,
        method: str,
        path: str,
        query: dict[str, object],
        body: Json,
        accept: str,
        kind: str,
        wait: float,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        headers = {"Accept": accept, "Content-Type": kind, "User-Agent": f"fieldkeeper/{__version__}"}
        for setting in self._configuration.auth_settings().values():
            headers[setting["key"]] = setting["value"].strip()
        given = urlencode({key: value for key, value in query.items() if value is not None})
        host = self._configuration.host.rstrip("/")
        try:
            response = self._pool.request(
                method,
                f"{host}{path}?{given}",
                body=None if body is None else orjson.dumps(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=5, read=wait),
                retries=False,
                preload_content=False,
            )
            try:
                if response.status >= 300:
                    raise ApiError(response.status, _message(response))
                yield response
            finally:
                response.close()
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"no answer from {host}: {_reason(error)}") from None
        except orjson.JSONDecodeError:
            raise ApiError(0, f"{host} did not answer in JSON") from None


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


def _message(response: urllib3.BaseHTTPResponse) -> str:
    try:
        return str(orjson.loads(response.read())["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return f"the API server answered {response.status} {response.reason}"


def _reason(error: BaseException) -> str:
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__ or error
    return str(error) or type(error).__name__
