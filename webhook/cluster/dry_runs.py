"""Updates as dry runs. They are sent from the event loop, for a third of the CPU that a thread takes."""

from functools import cached_property

import aiohttp

from webhook.cluster.client import JSON, METADATA, ApiError, Client, refusal

_MAX_IN_FLIGHT = 32
_IDLE_SECONDS = 60
"""The API server closes a connection after 90."""


class DryRuns:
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

    async def update(self, path: str, body: bytes, manager: str, seconds: float) -> None:
        """Raise an ApiError unless it is accepted. The API server gives up after `seconds`."""
        client = self._client
        try:
            async with self._session.put(
                f"{client.host}{path}?dryRun=All&fieldManager={manager}&timeout={seconds:.3f}s",
                data=body,
                headers=client.headers(METADATA.format(""), JSON),
                server_hostname=client.server_name,
                allow_redirects=False,
            ) as response:
                answer = await response.read()
        except aiohttp.ClientError as error:
            raise ApiError(0, f"no answer from {client.host}: {type(error).__name__}") from None
        if response.status >= 300:
            raise refusal(response.status, response.reason, answer)

    async def close(self) -> None:
        await self._session.close()
