"""Timing whole commands, ours and a peer's, on the same cores."""

import math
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
    allowed = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryFile("w+") as log:
        os.sched_setaffinity(0, allowed[:cores])  # The command inherits it.
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdout=log,
            stderr=log,
        )
        os.sched_setaffinity(0, allowed)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        if status:
            log.seek(0)
            raise RuntimeError(f"{command} failed:\n{log.read()[-2000:]}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def rates(run, few, seconds, warm_up=0):
    """Rows per second without start-up, for each of the times that `run(rows)` returns.

    They are taken between a run of at least `warm_up` seconds and one about `seconds` longer.
    """
    while (short := run(few))[0] < warm_up:
        few = math.ceil(few * min(1.5 * warm_up / short[0], 40))
    rows = 3 * few
    while (extra := (long := run(rows))[0] - short[0]) < seconds / 2:
        rows = few + round((rows - few) * min(seconds / max(extra, 1e-3), 12))
    return [(rows - few) / (after - before) for after, before in zip(long, short, strict=True)]
