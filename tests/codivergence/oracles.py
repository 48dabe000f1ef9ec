"""Plain, slow versions of the co-divergence model: NumPy for priors and statistics, and msprime."""

import itertools
from collections import Counter

import msprime
import numpy as np

from jaxsim.models.priors import Beta, Gamma, Uniform


def statistics(bases, sizes, sites=None):
    """The 21 statistics of an alignment, from which columns without variation may be left out."""
    sites = sites or bases.shape[1]
    (n1, n2), n = sizes, len(bases)
    d = (bases[:, None] != bases[None]).sum(2) / sites

    def describe(part):
        rows, m = bases[part], len(bases[part])
        shares = np.array(list(Counter(map(bytes, rows)).values())) / m
        entropy = -(shares * np.log2(shares)).sum()
        if m == 1:
            return dict.fromkeys(["pi", "sd", "theta", "denom"], np.nan) | {"H": entropy}
        pairs = d[part, part][np.triu_indices(m, 1)]
        s = (rows != rows[0]).any(0).sum()
        a1, a2 = (1 / np.arange(1, m)).sum(), (1 / np.arange(1, m) ** 2).sum()
        e1 = ((m + 1) / (3 * (m - 1)) - 1 / a1) / a1
        e2 = (2 * (m * m + m + 3) / (9 * m * (m - 1)) - (m + 2) / (a1 * m) + a2 / a1**2) / (
            a1**2 + a2
        )
        denom, whole = (np.sqrt(e1 * x + e2 * x * (x - 1)) if m > 3 else 0 for x in (s / sites, s))
        tajima = np.nan if m <= 3 else (pairs.mean() * sites - s / a1) / whole if s else 0
        return {
            "pi": pairs.mean(),
            "sd": pairs.std(),
            "theta": s / a1 / sites,
            "denom": denom,
            "H": entropy,
            "D": tajima,
        }

    one, two, both = map(describe, (slice(0, n1), slice(n1, n), slice(0, n)))
    weighted = [(m * (m - 1), part) for m, part in ((n1, one), (n2, two)) if m > 1]
    within = (
        sum(w * part["pi"] for w, part in weighted) / sum(w for w, _ in weighted) if weighted else 0
    )
    across = d[:n1, n1:]
    terms = [(w, part["sd"], part["pi"]) for w, part in weighted] + [
        (2 * n1 * n2, across.std(), both["pi"])
    ]
    values = {
        "pi.b": across.mean(),
        "pi.w": within,
        "pi": both["pi"],
        "wattTheta": both["theta"],
        "pi.net": max(0, across.mean() - within),
        "tajD": both["D"],
        "tajD.denom": both["denom"],
        "ShannonsIndex.Between": both["H"],
        "ShannonsIndex.Net": both["H"] - (n1 * one["H"] + n2 * two["H"]) / n,
        "S_x": one["sd"],
        "S_y": two["sd"],
        "S_xy": across.std(),
        "JWakeley_Psi": sum(w * sd / pi for w, sd, pi in terms if pi > 0) / (n * (n - 1)),
    }
    for side, part in ((1, one), (2, two)):
        names = {
            "pi": "pi.wPop",
            "theta": "wattTheta.Pop",
            "denom": "tajD.denomPop",
            "H": "ShannonsIndex.Pop",
        }
        values |= {f"{name}{side}": part[key] for key, name in names.items()}
    return values


def draw(prior, rng):
    if isinstance(prior, Uniform):
        return rng.uniform(prior.low, prior.high)
    if isinstance(prior, Gamma):
        return rng.gamma(prior.shape, prior.scale)
    return rng.beta(prior.a, prior.b) if isinstance(prior, Beta) else prior


def restaurant(customers, alpha, rng):
    """Each customer's table."""
    tables = []
    for seated in range(customers):
        new = rng.random() < alpha / (alpha + seated)
        tables.append(len(set(tables)) if new else tables[rng.integers(seated)])
    return tables


def spaced_times(count, prior, buffer, rng):
    """Each time is drawn again until it is clear of the earlier ones."""
    tries = (draw(prior, rng) for _ in range(100_000))
    times = []
    while len(times) < count:
        times.append(next(t for t in tries if all(abs(t - other) > buffer for other in times)))
    return times


def pair_parameters(model, rng):
    if model.thetas == "split":
        theta, size1 = draw(model.theta, rng), rng.uniform(0.01, 1.99)
        ancestral = draw(model.ancestral_prior, rng)
    else:
        draws = {}
        priors = zip(model.thetas, (model.theta, model.theta, model.ancestral_prior), strict=True)
        first, second, ancestral = (
            draws.setdefault(digit, draw(prior, rng)) for digit, prior in priors
        )
        theta = (first + second) / 2
        size1 = first / theta
    first, second = draw(model.bottleneck, rng), draw(model.bottleneck, rng)
    return {
        "theta": theta,
        "size1": size1,
        "ancestral_theta": ancestral,
        "bottleneck1": first,
        "bottleneck2": first if model.shared_bottleneck else second,
        "growth": rng.uniform(1e-6, 1),
        "migration": draw(model.migration, rng),
    }


def variable_sites(model, sample, p, locus_rate, rng):
    """One alignment by msprime, in which haploid populations of size x/2 give our time scale."""
    split = max(p["tau"] * model.time_unit / (p["theta"] * sample.ploidy), model.shortest_split)
    growth = split / 2 if split == model.shortest_split else 0.95 * p["growth"] * split
    demography = msprime.Demography()
    for name, size, b in (
        ("one", p["size1"], p["bottleneck1"]),
        ("two", 2 - p["size1"], p["bottleneck2"]),
    ):
        demography.add_population(name=name, initial_size=size / 2, growth_rate=-np.log(b) / growth)
        demography.add_population_parameters_change(
            growth, population=name, initial_size=size * b / 2, growth_rate=0
        )
    demography.add_population(name="ancestor", initial_size=p["ancestral_theta"] / p["theta"] / 2)
    demography.set_symmetric_migration_rate(["one", "two"], p["migration"])
    demography.add_population_split(split, derived=["one", "two"], ancestral="ancestor")
    trees = msprime.sim_ancestry(
        dict(zip(("one", "two"), sample.sizes, strict=True)),
        demography=demography,
        ploidy=1,
        sequence_length=sample.sites,
        recombination_rate=p["recombination"],
        random_seed=rng.integers(1, 2**31),
    )
    frequencies = np.array([*sample.frequencies, 1 - sum(sample.frequencies)])
    rates = frequencies * (1 - np.eye(4) + (sample.kappa - 1) * np.roll(np.eye(4), 2, axis=1))
    steps = rates / (1.001 * rates.sum(1).max())
    hky = msprime.MatrixMutationModel(list("ACGT"), frequencies, steps + np.diag(1 - steps.sum(1)))
    # msprime's rate also counts the hits that change nothing.
    rate = p["theta"] * sample.ploidy * sample.rate * locus_rate / (frequencies @ steps.sum(1))
    mutated = msprime.sim_mutations(trees, rate, model=hky, random_seed=rng.integers(1, 2**31))
    return mutated.genotype_matrix().T.astype(np.uint8)


def simulate_pairs(model, times, rng):
    """Each statistic as [row, sample], for times given as [row, pair]."""
    results = []
    for row in times:
        shape = rng.uniform(1, 20)
        rates = {
            name: rng.gamma(shape, 1 / shape) if len(model.loci) > 1 else 1 for name in model.loci
        }
        shared = {"recombination": draw(model.recombination, rng)}
        pairs = itertools.groupby(model.ordered_samples, lambda sample: sample.pair)
        for tau, (_, samples) in zip(row, pairs, strict=True):
            drawn = pair_parameters(model, rng) | shared | {"tau": float(tau)}
            for sample in samples:
                parameters = drawn | sample.fixed.model_dump(exclude_none=True)
                bases = variable_sites(model, sample, parameters, rates[sample.locus], rng)
                results.append(statistics(bases, sample.sizes, sample.sites))
    return {
        name: np.reshape([one[name] for one in results], (len(times), -1)) for name in results[0]
    }
