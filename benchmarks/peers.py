"""HybridSim and msBayes as black boxes: their input for one of our models, and their rates."""

import os
import shlex
import time
from pathlib import Path

from timing import measure, rates

from jaxsim.formats import hybridsim_output
from jaxsim.formats.hybridsim import Extras
from jaxsim.models.priors import LogUniform, bounds, highest

JAVA_WARM_UP = 4
"""Seconds in which Java compiles HybridSim's hot code; shorter runs are half as fast."""

# Runs the script, and then notes the CPU time of the programs that it started.
PERL = """
$0 = shift; my $self = $$;
END { if ($$ == $self) { my @t = times; open my $f, '>', 'children'; print $f $t[2] + $t[3] } }
do $0; die $@ if $@;
"""


def hybridsim_input(model, rows=None):
    """A simple run, or a grid of about `rows` cells, in which priors become evenly spread values."""
    axes, cells = [], 1
    if isinstance(model.coalescence_rate, LogUniform):
        (low, high), most = bounds(model.coalescence_rate), highest(model.reduce_reticulations_to)
        values = "|".join(f"{low * (high / low) ** ((k + 0.5) / 4):.3f}" for k in range(4))
        axes, cells = (
            [f"coalescence rate = C{{{values}}};", f"reduce reticulations to = H(0:{most});"],
            4 * (most + 1),
        )
        model = model.replace(coalescence_rate=1, reduce_reticulations_to=-1)
    if model.reticulation_function == "const":
        model = model.replace(reticulation_function="step", reticulation_threshold=1e6)
    text = "#NEXUS\n" + "".join(hybridsim_output.settings(model, Extras()))
    return (
        text
        if rows is None
        else f"{text}begin hybridABCgrid; {' '.join(axes)} seed = S(1:{rows}); end;\n",
        cells,
    )


def hybridsim_rate(command, model, seconds, folder):
    """Simulations with statistics per CPU second, without the start of Java."""

    def run(seeds):
        (folder / "input.nex").write_text(hybridsim_input(model, seeds)[0])
        return [
            measure([*shlex.split(command), "-i", "input.nex", "-o", "output.nex"], cwd=folder).cpu
        ]

    return rates(run, 1, seconds, JAVA_WARM_UP)[0] * hybridsim_input(model)[1]


def msbayes_config(model):
    keys = {
        "lowerTheta": model.theta.low,
        "upperTheta": model.theta.high,
        "upperTau": model.tau.high,
        "upperAncPopSize": model.ancestral_prior.high / model.theta.high,
        "upperMig": highest(model.migration),
        "upperRec": highest(model.recombination),
        "numTauClasses": model.pulses if isinstance(model.pulses, int) else 0,
    }
    rows = [
        [
            each.pair,
            each.locus,
            each.ploidy,
            each.rate,
            *each.sizes,
            each.kappa,
            each.sites,
            *each.frequencies,
            "none",
        ]
        for each in model.samples
    ]
    table = ["BEGIN SAMPLE_TBL", *("\t".join(map(str, row)) for row in rows), "END SAMPLE_TBL\n"]
    return "\n".join([*(f"{key} = {value}" for key, value in keys.items()), *table])


def msbayes_rates(script, model, seconds, folder):
    """Rows per CPU second of the whole pipeline, and of its C programs without the Perl."""
    script = Path(script).resolve()
    (folder / "design.cfg").write_text(msbayes_config(model))

    def run(rows):
        (folder / "table.tsv").unlink(missing_ok=True)
        options = ["-c", "design.cfg", "-r", rows, "-s", 0, "-S", 1, "-o", "table.tsv"]
        path = f"{script.parent}{os.pathsep}{os.environ['PATH']}"
        cost = measure(["perl", "-e", PERL, script, *options], cwd=folder, env={"PATH": path})
        if (made := (folder / "table.tsv").read_text().count("\n") - 1) != rows:
            raise RuntimeError(f"msBayes made {made} rows, not {rows}")
        return cost.cpu, float((folder / "children").read_text())

    return rates(run, 5, seconds)


def msprime_rate(model, seconds):
    """Rows per CPU second of the tests' oracle: msprime, with the statistics in NumPy."""
    import jax
    import numpy as np
    from oracles import simulate_pairs

    from jaxsim.models.codivergence.simulator import CodivergenceSimulator

    _, times = CodivergenceSimulator(model).draw_pulses(jax.random.split(jax.random.key(0), 4096))
    rng, start, rows, step = (
        np.random.default_rng(0),
        time.process_time(),
        0,
        max(100 // len(model.samples), 1),
    )
    while (spent := time.process_time() - start) < seconds:
        simulate_pairs(model, np.roll(times, -rows, 0)[:step], rng)
        rows += step
    return rows / spent
