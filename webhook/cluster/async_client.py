"""The requests that a review waits for. The event loop sends them, for a third of the CPU of a thread."""

from functools import cached_property

import aiohttp
import orjson

from webhook.cluster.client import JSON, METADATA, ApiError, Client, refusal
from webhook.core.values import Json

_MAX_IN_FLIGHT = 32
_IDLE_SECONDS = 60
"""The API server closes a connection after 90."""


class AsyncClient:
    def __init__(self, client: Client) -> None:
        self._client = client

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(
            ssl=self._client.tls(), limit=_MAX_IN_FLIGHT, keepalive_timeout=_IDLE_SECONDS
        )
        return aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._client.proxy,
            timeout=aiohttp.ClientTimeout(),
        )

    async def try_update(self, path: str, body: bytes, manager: str, seconds: float) -> None:
        """Raise an ApiError unless it is accepted. The API server gives up after `seconds`."""
        query = f"?dryRun=All&fieldManager={manager}&timeout={seconds:.3f}s"
        await self._send("PUT", path + query, body, METADATA.format(""))

    async def get(self, path: str) -> Json:
        return orjson.loads(await self._send("GET", path, None, JSON))

    async def _send(self, method: str, path: str, body: bytes | None, accept: str) -> bytes:
        client = self._client
        try:
            async with self._session.request(
                method,
                client.host + path,
                data=body,
                headers=client.headers(accept, JSON),
                server_hostname=client.server_name,
                allow_redirects=False,
            ) as response:
                answer = await response.read()
        except aiohttp.ClientError as error:
            raise ApiError(0, f"no answer from {client.host}: {type(error).__name__}") from None
        if response.status >= 300:
            raise refusal(response.status, response.reason, answer)
        return answer

    async def close(self) -> None:
        await self._session.close()
