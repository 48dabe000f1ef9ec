"""Observed statistics against a plain reference, and the sort codes."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msbayes_designs import design

from jaxsim.errors import InputError
from jaxsim.models.codivergence.data import Alignments
from jaxsim.models.codivergence.model import Codivergence, Sample
from jaxsim.models.codivergence.sorting import sort_code_of, sort_statistics
from jaxsim.models.codivergence.statistics import observed_statistics


def of_bases(bases, sizes, statistics="all"):
    model = Codivergence(samples=[Sample(pair="a", locus="x", sizes=sizes, sites=bases.shape[1])])
    values = observed_statistics(Alignments(model, {("a", "x"): bases}), statistics)
    return {name.removesuffix(".1"): value for name, value in values.items()}


def assert_like_the_reference(sizes, sites, changed, seed):
    rng = np.random.default_rng(seed)
    haplotypes = np.where(rng.random((9, sites)) < changed, rng.integers(4, size=(9, sites)), 2)
    bases = haplotypes[rng.integers(9, size=sum(sizes))].astype(np.uint8)
    assert of_bases(bases, sizes) == pytest.approx(
        oracles.statistics(bases, sizes), 2e-5, 2e-5, nan_ok=True
    )


@given(
    st.tuples(st.integers(1, 16), st.integers(1, 16)),
    st.integers(1, 70),
    st.sampled_from([0, 0.02, 0.3, 1]),
    st.integers(0, 99),
)
def test_statistics_equal_the_plain_reference(sizes, sites, changed, seed):
    assert_like_the_reference(sizes, sites, changed, seed)


@pytest.mark.parametrize("sizes", [(1, 1), (2, 1), (2, 2), (32, 32), (170, 200)])
def test_smallest_samples_and_those_of_several_words(sizes):
    assert_like_the_reference(sizes, 300, 0.2, 1)


def test_statistics_come_in_table_order_and_a_wrong_name_gets_a_guess():
    bases = np.array([[0, 0], [0, 1]], np.uint8)
    assert list(of_bases(bases, (1, 1), "pi, pi.b").items()) == [("pi.b", 0.5), ("pi", 0.5)]
    with pytest.raises(InputError, match="Did you mean 'wattTheta'"):
        of_bases(bases, (1, 1), ["watTheta"])


def test_bases_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match="give 3 sequences of 2 sites"):
        of_bases(np.zeros((2, 2), np.uint8), (2, 1))


# The samples are pair 1 at loci 1, 2 and 3, pair 2 at loci 1 and 2, and pair 3 at locus 2.
@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (0, [1, 2, 3, 4, np.nan, 6]),
        (1, [np.nan, 4, 2, 6, 3, 1]),
        (2, [4, 1, np.nan, 2, 6, 3]),
        (3, [2.5, 8.5, 32.5, 128.5, 4, 20, 112, 656, 3, 9, 27, 81]),
        (6, [4, 16, 6, 36, 2, 14 / 3]),
        (7, [4, 6, 2]),
        (8, [2, 14 / 3, 12, 98 / 3, 4, 16, 64, 256, 6, 36, 216, 1296]),
        (11, [2, 4, 6]),
    ],
)
def test_sort_codes(code, expected):
    rows = {"pi.b": [0.9, 0.3, 0.5, 0.2, 0.1, 0.4], "pi": [1, 2, 3, 4, np.nan, 6]}
    columns = {
        f"{name}.{at}": float(value) for name in rows for at, value in enumerate(rows[name], 1)
    }
    result = sort_statistics(design("multilocus"), columns, code)
    np.testing.assert_allclose(
        [value for name, value in result.items() if not name.startswith("pi.b")], expected
    )


@pytest.mark.parametrize("code", range(12))
def test_a_table_tells_its_sort_code(code):
    model, rng = design("multilocus"), np.random.default_rng(code)
    model = model.replace(samples=[*model.samples, model.samples[0].replace(locus="fourth")])
    table = sort_statistics(model, {f"pi.b.{at}": rng.random(200) for at in range(1, 8)}, code)
    assert sort_code_of(model, table) == code


def test_sorting_needs_a_known_code_and_its_key():
    columns = {f"pi.{at}": 0.1 for at in (1, 2, 3)}
    with pytest.raises(InputError, match="Add it to the statistics"):
        sort_statistics(design("three_pairs"), columns, 7)
    with pytest.raises(InputError, match="from 0 to 11"):
        sort_statistics(design("three_pairs"), columns, 12)
    with pytest.raises(InputError, match="3 and 8 look alike"):
        sort_code_of(design("multilocus"), {f"pi.b.{at}": [1 / at] for at in range(1, 13)})
    with pytest.raises(InputError, match="Use the config that made it"):
        sort_code_of(design("three_pairs"), {"pi.b.1": [0.1], "pi.b.2": [0.2]})
