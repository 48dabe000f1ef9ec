"""Timing whole commands, ours and a peer's, on the same core."""

import os
import subprocess
import tempfile
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float


def measure(command, *, cores=1, cwd=None, env=None):
    """Run a command on the first `cores` of the cores that this process may use (Linux)."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdout=log,
            stderr=log,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def rate(run, rows):
    """Rows per CPU second without start-up, from `run(rows // 5)` and `run(rows)`; and its Cost."""
    small, large = run(rows // 5), run(rows)
    return (rows - rows // 5) / (large.cpu - small.cpu), large
