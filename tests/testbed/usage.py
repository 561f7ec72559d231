"""What a process uses, from Linux's /proc."""

import time
from pathlib import Path


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads, those that have ended included."""
    return time.clock_gettime(((~pid) << 3) | 2)  # What clock_getcpuclockid(3) returns.
