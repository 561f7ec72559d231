"""What uvicorn leaves out of a connection: the client's certificate."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CLIENT_NAMES = "client_names"
"""In a request's state, if the client has shown a verified certificate."""


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if certificate := transport.get_extra_info("peercert"):
            subject = [pair for part in certificate.get("subject", ()) for pair in part]
            named = [*subject, *certificate.get("subjectAltName", ())]
            self.app_state = {CLIENT_NAMES: [value for key, value in named if key in ("commonName", "DNS")]}
