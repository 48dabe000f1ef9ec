"""A methods paragraph with its references, ready to paste."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxsim.results import Run

_REFERENCES = {
    "Woodhams et al. 2016": (
        "Woodhams MD, Lockhart PJ, Holland BR (2016). Simulating and summarizing sources of gene "
        "tree incongruence. Genome Biology and Evolution 8:1299–1315."
    ),
    "Overcast et al. 2017": (
        "Overcast I, Bagley JC, Hickerson MJ (2017). Strategies for improving approximate "
        "Bayesian computation tests for synchronous diversification. BMC Evolutionary Biology "
        "17:203."
    ),
    "Fearnhead and Prangle 2012": (
        "Fearnhead P, Prangle D (2012). Constructing summary statistics for approximate Bayesian "
        "computation: semi-automatic approximate Bayesian computation. Journal of the Royal "
        "Statistical Society B 74:419–474."
    ),
    "Beaumont et al. 2002": (
        "Beaumont MA, Zhang W, Balding DJ (2002). Approximate Bayesian computation in population "
        "genetics. Genetics 162:2025–2035."
    ),
}
_MODELS = {
    "hybridization": "a model of speciation, hybridization and lineage sorting (Woodhams et al. 2016)",
    "codivergence": "the hierarchical model of co-divergence in msBayes (Overcast et al. 2017)",
    "custom": "a simulator of our own",
}
_SUMMARIES = {
    "learned": (
        "by a neural network that was trained to predict the parameters from {:,} further "
        "simulations"
    ),
    "linear": (
        "by regressions of the parameters on the statistics (Fearnhead and Prangle 2012), fitted "
        "to {:,} further simulations"
    ),
    "raw": "by their standardised statistics",
}
_ADJUSTED = "Continuous parameters were adjusted by local-linear regression (Beaumont et al. 2002)"
_ADJUSTMENTS = {
    "bounded": f"{_ADJUSTED}, on a scale that keeps them within the prior.",
    "plain": f"{_ADJUSTED}, with no transformation.",
    "neural": f"{_ADJUSTED}, and discrete ones by small neural networks.",
    "none": "The accepted draws were not adjusted.",
}


def paragraph(run: Run, closing: str) -> str:
    prior = "; ".join(f"{name}: {value}" for name, value in run.prior)
    return (
        f"We used approximate Bayesian computation in jaxsim {run.versions['jaxsim']} (JAX"
        f" {run.versions['jax']}; seed {run.seed}), under {_MODELS[run.model]}. The settings and"
        f" priors were {prior}. We drew {run.simulations:,} data sets from the prior, and summarised"
        f" them {_SUMMARIES[run.summaries].format(run.training)}. {_ADJUSTMENTS[run.adjustment]}"
        f" {closing}"
    )


def references(paragraph: str) -> list[str]:
    return sorted(full for short, full in _REFERENCES.items() if short in paragraph)
