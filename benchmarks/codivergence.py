"""Time the co-divergence simulator beside msBayes and msprime, each on one core.

    python benchmarks/codivergence.py --msbayes PATH/TO/msbayes.pl CONFIG...

A CONFIG is in msBayes's own dialect. msBayes's programs must lie beside its script. Rates are
table rows per CPU second, with statistics and writing and without start-up. msBayes and the
msprime script compute all 21 statistics whatever is asked. "C only" leaves out the time that
msBayes spends in Perl. The first batch is timed with no compile cache.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from timing import measure

# Runs the script, and then notes the CPU time of the programs that it started.
PERL = """
$0 = shift; my $self = $$;
END { if ($$ == $self) { my @t = times; open my $f, '>', 'children'; print $f $t[2] + $t[3] } }
do $0; die $@ if $@;
"""
HEADER = [
    "design", "msBayes", "C only", "msprime", "statistics", "jaxsim",
    "× msBayes", "× C only", "× msprime", "first batch, s", "peak MB",
]  # fmt: skip


def work(config, statistics, seconds):
    """In a process of its own: simulate for about `seconds`, and note the rate in the folder."""
    import jax
    import numpy as np
    import pyarrow as pa
    from pyarrow import parquet

    from jaxsim.formats.msbayes import read_config
    from jaxsim.models.codivergence import CodivergenceSimulator

    start = time.perf_counter()
    simulator = CodivergenceSimulator(
        read_config(Path(config)), "all" if statistics == "msprime" else statistics
    )

    def ours(number):
        keys = jax.random.split(jax.random.key(number), simulator.batch_size)
        parquet.write_table(
            pa.table(simulator.simulate(keys)), "table.parquet", use_dictionary=False
        )
        return len(keys)

    def with_msprime(number):
        import oracles

        rows = max(1, 100 // len(simulator.model.samples))
        oracles.simulate_pairs(
            simulator.model, np.roll(times, number * rows, 0)[:rows], np.random.default_rng(number)
        )
        return rows

    if statistics == "msprime":
        _, times = simulator.draw_pulses(jax.random.split(jax.random.key(0), 4096))
    batch = with_msprime if statistics == "msprime" else ours
    batch(0)
    first = time.perf_counter() - start
    start, rows, number = time.process_time(), 0, 1
    while (spent := time.process_time() - start) < float(seconds):
        rows, number = rows + batch(number), number + 1
    Path("result.json").write_text(json.dumps([rows / spent, first]))


def time_worker(config, statistics, seconds, folder):
    oracles = Path(__file__).resolve().parents[1] / "tests" / "codivergence"
    command = [sys.executable, Path(__file__).resolve(), "--work", config, statistics, seconds]
    cost = measure(
        command,
        cwd=folder,
        env={"PYTHONPATH": str(oracles), "JAX_ENABLE_COMPILATION_CACHE": "false"},
    )
    return *json.loads((folder / "result.json").read_text()), cost.peak_mb


def time_msbayes(script, config, seconds, folder):
    """The rates of the whole pipeline and of its C programs."""

    def run(rows):
        (folder / "table.tsv").unlink(missing_ok=True)
        options = ["-c", config, "-r", rows, "-s", 0, "-S", 1, "-o", "table.tsv"]
        path = f"{script.parent}{os.pathsep}{os.environ['PATH']}"
        cost = measure(["perl", "-e", PERL, script, *options], cwd=folder, env={"PATH": path})
        if (made := (folder / "table.tsv").read_text().count("\n") - 1) != rows:
            raise RuntimeError(f"msBayes made {made} rows of {config}, not {rows}")
        return cost.cpu, float((folder / "children").read_text())

    few = run(5)
    rows = max(20, round(5 * seconds / few[0]))
    return [(rows - 5) / (long - short) for long, short in zip(run(rows), few, strict=True)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("configs", nargs="+", type=Path)
    parser.add_argument("--msbayes", type=Path, required=True, help="the path of msbayes.pl")
    parser.add_argument("--seconds", type=float, default=5, help="of each measurement")
    options = parser.parse_args()
    print(f"jax {version('jax')}, msprime {version('msprime')}; rows per CPU second\n")
    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    for original in options.configs:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            config = shutil.copyfile(original, folder / "design.cfg")  # msBayes may edit it
            peers = time_msbayes(options.msbayes.resolve(), config, options.seconds, folder)
            peers.append(time_worker(config, "msprime", options.seconds, folder)[0])
            for statistics in ("default", "all"):
                rate, first, peak = time_worker(config, statistics, options.seconds, folder)
                cells = [
                    original.stem,
                    *(f"{peer:.1f}" for peer in peers),
                    statistics,
                    f"{rate:,.0f}",
                ]
                cells += [*(f"{rate / peer:,.0f}" for peer in peers), f"{first:.1f}", f"{peak:.0f}"]
                print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        work(*sys.argv[2:])
    else:
        main()
