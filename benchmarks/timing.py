"""Timing whole commands, ours and a peer's, on the same cores, and printing the figures."""

import math
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JAXSIM = [sys.executable, "-m", "jaxsim"]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    peak_mb: float


# Linux counts a parent's memory in its child's peak, so a small process stands between them.
_LAUNCHER = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(status != 0)"""


def measure(command, *, cores=1, cwd=None, env=None):
    """Run a command on the first `cores` of the cores that this process may use (Linux)."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    words = ["taskset", "-c", allowed, sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    run = subprocess.run(
        words, cwd=cwd, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    if run.returncode:
        raise RuntimeError(f"{command} failed:\n{run.stderr[-2000:]}")
    return Cost(*map(float, run.stdout.splitlines()[-1].split()))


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


def number(value):
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(header, rows):
    print("\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(number, row)), "|", flush=True)


def chosen(designs, options):
    return [(name, model) for name, model in designs.items() if re.search(options.only, name)]
