"""Synchronous divergence of taxon pairs: the hierarchical model of msBayes."""

from jaxsim.models.codivergence.data import Alignments
from jaxsim.models.codivergence.model import Codivergence, DirichletProcess, Fixed, Sample
from jaxsim.models.codivergence.partitions import psi_prior
from jaxsim.models.codivergence.simulator import CodivergenceSimulator, dispersion
from jaxsim.models.codivergence.sorting import sort_code_of, sort_statistics
from jaxsim.models.codivergence.statistics import (
    ALL_STATISTICS,
    DEFAULT_STATISTICS,
    observed_statistics,
)
from jaxsim.models.priors import Beta, Gamma, Uniform

__all__ = [
    "ALL_STATISTICS",
    "DEFAULT_STATISTICS",
    "Alignments",
    "Beta",
    "Codivergence",
    "CodivergenceSimulator",
    "DirichletProcess",
    "Fixed",
    "Gamma",
    "Sample",
    "Uniform",
    "dispersion",
    "observed_statistics",
    "psi_prior",
    "sort_code_of",
    "sort_statistics",
]
