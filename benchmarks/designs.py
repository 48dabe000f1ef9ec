"""The designs of Woodhams et al. (2016) and Overcast et al. (2017), which the tests use too."""

from pathlib import Path

import jaxsim

EXAMPLES = Path(__file__).parents[1] / "examples"
YEAST = jaxsim.read_config(EXAMPLES / "hybridization" / "yeast-prior.toml")
_UNHURRIED = {"halt_time": 100, "halt_reticulations": 1000}

EXAMPLE_1 = {
    f"example1-H{hybrids}-C{rate}": YEAST.replace(
        halt_taxa=10,
        trees=50,
        minimum_reticulations=2,
        reduce_reticulations_to=hybrids,
        coalescence_rate=rate,
    )
    for rate in (5, 15)
    for hybrids in (0, 2)
}
EXAMPLE_2, EXAMPLE_3 = (
    {
        f"example{number}-C{rate}": jaxsim.Hybridization(
            hybridization_rate=reticulation,
            introgression_rate=reticulation,
            hybridization_distribution=[(0.25, 1)],
            reticulation_threshold=1.3,
            coalescence_rate=rate,
            trees=trees,
            **_UNHURRIED,
        )
        for rate, reticulation in ((6, 0), (10, 0.1), (30, 0.26), (1000, 0.4))
    }
    for number, trees in ((2, 150), (3, 10))
)

WASPS = jaxsim.read_config(EXAMPLES / "codivergence" / "wasps18.toml")
BUTTERFLIES = jaxsim.read_config(EXAMPLES / "codivergence" / "butterflies116.toml")
