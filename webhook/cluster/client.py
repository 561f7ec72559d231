"""Requests to the API server, as plain JSON.

The `kubernetes` package supplies credentials, their renewal and the connection pool. Its typed APIs are
left unimported: they would double the server's memory, and drop fields that they do not know.
"""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import orjson
import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config.config_exception import ConfigException
from kubernetes.config.incluster_config import InClusterConfigLoader
from urllib3.util import create_urllib3_context

from webhook import __version__
from webhook.background import Expected
from webhook.core.values import Json

MANAGER = "fieldkeeper"
MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"

JSON = "application/json"
METADATA = JSON + ";as=PartialObjectMetadata{};g=meta.k8s.io;v=v1," + JSON
_PAGE = 200
_LATE_SECONDS = 5
"""How late a busy API server may end a watch."""


class _Throttled(urllib3.Retry):
    RETRY_AFTER_STATUS_CODES = frozenset([429])


_THROTTLED = _Throttled(
    total=10, connect=False, read=False, other=0, allowed_methods=None, raise_on_status=False
)
"""As kubectl does: wait for as long as a 429 says, up to ten times. Such a request has had no effect."""


class ApiError(Expected):
    """`status` is the HTTP code, or 0 if there was no answer."""

    fields: tuple[str, ...] = ()
    """The paths that the API server found fault with. Unlike the message, they quote no value."""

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
        self._pool.connection_pool_kw["ssl_context"] = _trust(configuration)
        self.host: str = configuration.host.rstrip("/")
        self.server_name: str | None = configuration.tls_server_name
        self.proxy: str | None = self._pool.proxy and configuration.proxy
        self.impersonation: list[tuple[str, str]] = []
        self.caution: str | None = None
        """What the user should be told once."""
        if not configuration.verify_ssl:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
            self.caution = "insecure-skip-tls-verify is set, so the API server's certificate is not checked"

    @classmethod
    def from_kubeconfig(cls, path: str | None = None, context: str | None = None) -> "Client":
        """Without a path, follow KUBECONFIG as kubectl does."""
        from webhook.cluster.kubeconfig import load  # It brings an OAuth client, which no pod needs.

        path = os.path.expanduser(path or os.environ.get("KUBECONFIG") or "~/.kube/config")
        configuration = Configuration()
        try:
            namespace, impersonation = load(path, context, configuration)
        except Exception as error:  # The loader lets all kinds of errors out; a YAML one quotes the file.
            known = isinstance(error, ConfigException | OSError)
            raise ApiError(
                0, f"cannot use kubeconfig {path}: {error if known else 'it is malformed'}"
            ) from None
        client = cls(configuration, namespace or "default")
        client.impersonation = impersonation
        return client

    @classmethod
    def in_pod(cls, directory: str) -> "Client":
        configuration = Configuration()
        try:
            InClusterConfigLoader(f"{directory}/token", f"{directory}/ca.crt").load_and_set(configuration)
        except ConfigException as error:
            raise ApiError(0, f"cannot use the service account in {directory}: {error}") from None
        namespace = Path(directory, "namespace")
        return cls(configuration, namespace.read_text().strip() if namespace.exists() else "default")

    def tls(self) -> ssl.SSLContext:
        """Return what the pool makes of the configuration's certificates, for another HTTP library."""
        settings, context = self._configuration, _trust(self._configuration)
        if settings.ssl_ca_cert or settings.ca_cert_data:
            context.load_verify_locations(settings.ssl_ca_cert, cadata=settings.ca_cert_data)
        if settings.cert_file:
            context.load_cert_chain(settings.cert_file, settings.key_file)
        return context

    def headers(self, accept: str, kind: str) -> list[tuple[str, str]]:
        """Return a request's headers. Reading the credentials renews them, if that is due."""
        credentials = self._configuration.auth_settings().values()
        return [
            *self.impersonation,
            *((each["key"], each["value"].strip()) for each in credentials),
            ("Accept", accept),
            ("Content-Type", kind),
            ("User-Agent", f"fieldkeeper/{__version__}"),
        ]

    def get(self, path: str, **query: object) -> Json:
        return self.call("GET", path, query)

    def find(self, path: str) -> Json:
        """Return None if there is no such object."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def create(self, path: str, body: Json, **query: object) -> Json:
        return self.call("POST", path, {"fieldManager": MANAGER} | query, body)

    def update(self, path: str, body: Json) -> Json:
        return self.call("PUT", path, {"fieldManager": MANAGER}, body)

    def patch(self, path: str, body: Json, kind: str = MERGE_PATCH, **query: object) -> Json:
        return self.call("PATCH", path, {"fieldManager": MANAGER} | query, body, content_type=kind)

    def pages(self, path: str, metadata_only: bool = False, **query: object) -> Iterator[Json]:
        """List in pages, so that a large collection is never in memory at once."""
        accept = METADATA.format("List") if metadata_only else JSON
        token = None
        while True:
            page = self.call("GET", path, query | {"limit": _PAGE, "continue": token}, accept=accept)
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
        accept = METADATA.format("") if metadata_only else JSON
        wait = seconds + min(self.timeout, _LATE_SECONDS)
        with self._open("GET", path, query, None, accept, JSON, wait) as response:
            for line in response:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"].get("code", 500), event["object"].get("message", ""))
                yield event

    def call(
        self,
        method: str,
        path: str,
        query: dict[str, object],
        body: Json = None,
        accept: str = JSON,
        content_type: str = JSON,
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
        headers = urllib3.HTTPHeaderDict(self.headers(accept, kind))
        given = urlencode({key: value for key, value in query.items() if value is not None})
        host = self.host
        try:
            response = self._pool.request(
                method,
                f"{host}{path}?{given}",
                body=None if body is None else orjson.dumps(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(wait, 5), read=wait),
                retries=_THROTTLED,
                redirect=False,
                preload_content=False,
            )
            try:
                if response.status >= 300:
                    raise refusal(response.status, response.reason, response.read())
                yield response
            finally:
                response.close()
                response.release_conn()
        except urllib3.exceptions.HTTPError as error:
            raise ApiError(0, f"no answer from {host}: {_reason(error)}") from None
        except orjson.JSONDecodeError:
            raise ApiError(0, f"{host} did not answer in JSON") from None


def _trust(configuration: Json) -> ssl.SSLContext:
    """Go takes a CA that lacks key identifiers or a key usage. From 3.13 on, Python by default does not."""
    required = ssl.CERT_REQUIRED if configuration.verify_ssl else ssl.CERT_NONE
    context = create_urllib3_context(cert_reqs=required, verify_flags=ssl.VERIFY_X509_PARTIAL_CHAIN)
    if not (configuration.ssl_ca_cert or configuration.ca_cert_data):
        context.load_default_certs()
    return context


def refusal(code: int, reason: str | None, body: bytes) -> ApiError:
    try:
        status = orjson.loads(body)
        error = ApiError(code, str(status["message"]))
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return ApiError(code, f"the API server answered {code} {reason}")
    with suppress(KeyError, TypeError):
        error.fields = tuple(str(each["field"]) for each in status["details"]["causes"] if "field" in each)
    return error


def _reason(error: BaseException) -> str:
    while error.__cause__ or error.__context__:
        error = error.__cause__ or error.__context__ or error
    return str(error) or type(error).__name__
