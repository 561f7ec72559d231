"""Runs inside the image: starts the server, sends it the review in argv[1], and prints what it saw."""

import http.client
import importlib.util
import json
import os
import socket
import ssl
import subprocess
import sys
import time


def ask(port: int, review: str) -> dict[str, object]:
    # The server's throwaway certificate exists only in its memory.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    connection = http.client.HTTPSConnection("127.0.0.1", port, context=context, timeout=30)
    connection.request("POST", "/mutate", review, {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["response"]


def served(review: str) -> dict[str, object]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    server = subprocess.Popen(["fieldkeeper", "serve", "--port", str(port)], stdout=sys.stderr)
    deadline = time.monotonic() + 60
    try:
        while True:
            try:
                return ask(port, review)
            except ConnectionRefusedError:
                if server.poll() is not None or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
    finally:
        server.kill()


if __name__ == "__main__":
    specs = [importlib.util.find_spec(name) for name in ("webhook", "kubernetes", "asyncio")]
    seen = {
        "uid": os.getuid(),
        "uncompiled": [spec.name for spec in specs if not os.path.exists(spec.cached)],
        "writable": [spec.name for spec in specs if os.access(spec.origin, os.W_OK)],
        "response": served(sys.argv[1]),
    }
    print(json.dumps(seen))
