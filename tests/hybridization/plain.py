"""Slow, direct versions of the statistics and of the network process, to test the kernels by."""

import collections
import itertools
import math

import dendropy


def random_trees(rng, taxa, count, *, moves=2, collapse=0.0, missing=0.0):
    """Newick strings that differ from one random tree by a few swaps of tips."""
    names = [f"t{number:03d}" for number in range(taxa)]
    joins = [sorted(rng.choice(left, 2, replace=False)) for left in range(taxa, 1, -1)]
    trees = []
    for _ in range(count):
        tips = list(names)
        for one, other in rng.integers(taxa, size=(rng.integers(moves + 1), 2)):
            tips[one], tips[other] = tips[other], tips[one]
        parts = [
            [tip] if k < 2 or k > taxa - 3 or rng.random() >= missing else []
            for k, tip in enumerate(tips)
        ]
        for first, second in joins:
            both = parts[first] + parts.pop(second)
            parts[first] = (
                both if len(both) < 2 or rng.random() < collapse else [f"({','.join(both)})"]
            )
        trees.append(f"({','.join(parts[0])});" if len(parts[0]) > 1 else f"{parts[0][0]};")
    return trees


def parse(trees):
    return dendropy.TreeList.get(data="".join(trees), schema="newick", preserve_underscores=True)


def splits_of(tree):
    tips = frozenset(leaf.taxon.label for leaf in tree.leaf_node_iter())
    sides = (frozenset(leaf.taxon.label for leaf in node.leaf_iter()) for node in tree)
    return frozenset(
        frozenset([side, tips - side]) for side in sides if 2 <= len(side) <= len(tips) - 2
    )


def clash(one, other):
    return all(a & b for a in one for b in other)


def entropy(counts):
    return -sum(count / sum(counts) * math.log(count / sum(counts)) for count in counts if count)


def quartet_counts(trees, quartet):
    a, b, c, d = quartet
    pairings = [({a, b}, {c, d}), ({a, c}, {b, d}), ({a, d}, {b, c})]
    return [
        sum(
            any(
                x <= one and y <= other
                for split in tree
                for one, other in itertools.permutations(split)
            )
            for tree in trees
        )
        for x, y in pairings
    ]


def statistics(newick, quartets=True):
    """All but TC and TCA where ties between conflicting splits would decide them."""
    parsed = parse(newick)
    trees, n = [splits_of(tree) for tree in parsed], len(newick)
    w = collections.Counter(split for tree in trees for split in tree)
    pairs = [(w[s], w[t]) for s, t in itertools.combinations(w, 2) if clash(s, t)]
    found = {
        "TE": n * entropy(list(collections.Counter(trees).values())),
        **{
            name: sum(max(s - k, 0) * max(t - k, 0) for s, t in pairs)
            for k, name in enumerate(["SI", "SI-1", "SI-2"])
        },
        "RS1": sum(count <= 1 for count in w.values()),
        "DC": sum(min(count, n - count) for count in w.values()),
        "UC": sum(min(map(len, split)) == 2 for split in w),
        "US": len(w),
    }
    if quartets:
        counts = [
            quartet_counts(trees, four)
            for four in itertools.combinations(parsed.taxon_namespace.labels(), 4)
        ]
        resolved = [entropy(each) / math.log(3) for each in counts if any(each)]
        found["QE"] = sum(resolved) / len(resolved) if resolved else math.nan
    kept = []
    for split, count in w.most_common():
        if not any(clash(split, other) for other in kept):
            if any(
                w[t] == count and clash(split, t) and not any(clash(t, k) for k in kept) for t in w
            ):
                return found
            kept.append(split)
    rivals = [(w[s], [w[t] for t in w if clash(s, t)]) for s in kept]
    found["TC"] = sum(
        1 - entropy([own, max(others)]) / math.log(2) if others else 1 for own, others in rivals
    )
    found["TCA"] = sum(
        1 - entropy([own, *others]) / math.log(1 + len(others)) if others else 1
        for own, others in rivals
    )
    return found


def network(rng, taxa, hybridization, introgression, threshold, share, stale=False):
    """Depth and reticulations under linear success, with a matrix of distances that grow.

    `stale` tests proposals against the distances at the last success, which is wrong.
    """
    d, time, reticulations, waited = [[0.0, 0.0], [0.0, 0.0]], 0.0, 0, 0.0
    while True:
        n = len(d)
        rates = [n, hybridization * n * (n - 1), introgression * n * (n - 1)]
        wait = rng.exponential(1 / sum(rates))
        time, waited = time + wait, waited + wait
        d = [[x + 2 * wait * (i != j) for j, x in enumerate(row)] for i, row in enumerate(d)]
        kind = rng.choice(3, p=[rate / sum(rates) for rate in rates])
        a, b = rng.choice(n, 2, replace=False)
        if kind and rng.random() > 1 - (d[a][b] - 2 * waited * stale) / threshold:
            continue
        if kind < 2 and n == taxa:
            return time, reticulations
        gamma, waited, reticulations = share * (kind > 0), 0.0, reticulations + (kind > 0)
        row = [(1 - gamma) * x + gamma * y for x, y in zip(d[a], d[b], strict=True)]
        if kind < 2:
            d, row, a = [[*each, 0.0] for each in [*d, row]], [*row, 0.0], n
        for i, x in enumerate(row):
            d[a][i] = d[i][a] = x * (i != a)
