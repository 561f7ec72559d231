"""Moves the run into a network namespace that has only loopback: Flagger listens on every address."""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys

# Holds the identity of the namespace that the run was started in.
_OUTSIDE = "FIELDKEEPER_PEERS_OUTSIDE"
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1

# No AWS client is to find the user's own account, or to ask an instance for one.
AWS_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


class IsolationError(Exception):
    pass


def isolate() -> None:
    """Starts this command again in a new network namespace, and returns only there."""
    if sys.platform != "linux" or not shutil.which("unshare"):
        raise IsolationError("the peers run in a network namespace, which needs Linux and `unshare`")
    current = os.readlink("/proc/self/ns/net")
    if os.environ.get(_OUTSIDE, current) != current:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    trial = subprocess.run([*unshare, "true"], capture_output=True, text=True)
    if trial.returncode:
        raise IsolationError(f"cannot make a network namespace: {trial.stderr.strip()}")
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }
    command = [*unshare, sys.executable, *sys.orig_argv[1:]]
    os.execvpe(command[0], command, environment | AWS_ENVIRONMENT | {_OUTSIDE: current})
