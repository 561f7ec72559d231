"""Server CPU time for each review, over TLS."""

import asyncio
import json
import statistics

from benchmarks.peers import Peer
from tests.testbed.usage import cpu_seconds

CONNECTIONS = 16
REVIEWS = 4000
ROUNDS = 5


async def _client(peer: Peer, request: bytes, count: int, patched: bool) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", peer.port, ssl=peer.certificate.trust())
    for _ in range(count):
        writer.write(request)
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        body = await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0]))
        response = json.loads(body)["response"]
        assert response["allowed"] and ("patch" in response) == patched, body
    writer.close()


async def _round(peer: Peer, review: bytes, patched: bool) -> float:
    head = f"POST {peer.route}?timeout=3s HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(review)}\r\n\r\n".encode() + review
    pid = peer.process.child.pid
    before = cpu_seconds(pid)
    await asyncio.gather(
        *(_client(peer, request, REVIEWS // CONNECTIONS, patched) for _ in range(CONNECTIONS))
    )
    return (cpu_seconds(pid) - before) / REVIEWS * 1e6


def microseconds(review: bytes, peers: dict[str, tuple[Peer, bool]]) -> dict[str, float]:
    """Take each peer, with whether it must patch. The rounds alternate, and the first only warms up."""
    rounds = [
        {name: asyncio.run(_round(peer, review, patched)) for name, (peer, patched) in peers.items()}
        for _ in range(ROUNDS + 1)
    ]
    return {name: statistics.median(each[name] for each in rounds[1:]) for name in peers}
