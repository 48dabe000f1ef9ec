"""Draws from the network model's prior, reduced to statistics."""

import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpy.typing import NDArray

from jaxsim.abc.protocol import Parameter
from jaxsim.errors import InputError
from jaxsim.kernels import bitsets, lanes, networks
from jaxsim.kernels.networks import Network, Rules
from jaxsim.models.capacity import in_groups, ladder, lanes_for, roominess
from jaxsim.models.hybridization import histories, statistics
from jaxsim.models.hybridization.data import Design, GeneTreeSet
from jaxsim.models.hybridization.encoder import SplitEncoder
from jaxsim.models.hybridization.histories import Draw, Sampling
from jaxsim.models.hybridization.model import EstimationError, Hybridization
from jaxsim.models.hybridization.recipe import Recipe, make_recipe
from jaxsim.models.hybridization.statistics import Features, Layout, Thresholds
from jaxsim.models.priors import Discrete, Integer, LogUniform, Prior, highest, listed, lowest

MOST_TAXA = 500
MOST_EVENTS = 2048
LEAST_SHARE = 0.01
"""The smallest share of networks with the data's number of taxa that can be conditioned on."""

EXACT_QUARTETS = 40
"""Simulations that match data sample quartets when there are more tips than this."""


class Capacity(NamedTuple):
    """The smallest sizes to compile for. No result depends on them."""

    taxa: int = 24
    events: int | None = None
    splits: int = 32


class HybridizationSimulator:
    """An `abc.protocol.Simulator`. With a design, it is conditioned on that number of taxa."""

    def __init__(
        self, model: Hybridization, design: Design | None = None, smallest: Capacity = Capacity()
    ) -> None:
        if design is not None:
            model = model.replace(halt_taxa=design.taxa, trees=design.trees, individuals=1)
        self.model, self.design, self._smallest = model, design, smallest
        self._recipe, self._settings = make_recipe(model)
        self._given = model.network and histories.as_network(model.network)
        self.most_taxa = (
            len(model.network.taxa)
            if model.network
            else int(min(highest(model.halt_taxa), MOST_TAXA))
        )
        several = len(design.species) > design.taxa if design else model.individuals > 1
        inheritance = model.inheritance or ("lineage" if several or model.network else "locus")
        self.sampling = Sampling(inheritance, model.error is not None)
        self._thresholds = Thresholds(
            model.split_incompatibility_thresholds, model.rare_splits_thresholds
        )
        self._exact_quartets = EXACT_QUARTETS if design else statistics.EXACT_QUARTETS
        self._tips = len(design.species) if design else self.most_taxa * model.individuals
        self._trees = int(highest(model.trees))
        self.statistics = self._thresholds.names + ["unresolved"] * self.sampling.error

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "HybridizationSimulator":
        settings = dict(description)
        design = settings.pop("design")
        return cls(Hybridization(**settings), design and Design(**design))

    def describe(self) -> dict[str, Any]:
        design = self.design and self.design.model_dump(mode="json")
        return self.model.model_dump(mode="json", exclude_none=True) | {"design": design}

    @property
    def cost(self) -> float:
        tips, trees = min(self._tips, 100 if self.design is None else math.inf), self._trees
        factor = 1 + self.sampling.error + 3 * (self.sampling.inheritance == "lineage")
        quartets = math.comb(int(min(tips, self._exact_quartets)), 4) / (
            4 if tips > self._exact_quartets else 1
        )
        words = bitsets.words_for(int(tips))
        splits = min(tips * trees / 5, 2.0 ** min(tips - 2, 40))
        trees_cost = tips * trees * (factor * tips * (1 + words / 2) + 20 * (tips > 11) * words)
        return 1e-9 * (
            5e3 + trees_cost + quartets * (10 + trees / 10) + splits**2 * (1 + words) / 15
        )

    @property
    def batch_size(self) -> int:
        """What keeps the splits of a batch within about 32 MB on a CPU."""
        cells = 2**22 * roominess()
        load = self._tips * max(self._trees * bitsets.words_for(self._tips), self._tips)
        return 2 ** max(int(math.log2(cells / max(load, 512))), 3)

    @property
    def parameters(self) -> list[Parameter]:
        model = self.model
        keep, most = model.reduce_reticulations_to, model.most_reticulations
        fewest = lowest(model.minimum_reticulations)
        if self._given:
            fewest = most = int(self._given.reticulations)
        if lowest(keep) >= 0:
            most = min(most, highest(keep))
        if highest(keep) >= 0:
            fewest = min(fewest, max(lowest(keep), 0))
        rate = listed(model.coalescence_time or model.coalescence_rate or 1.0)[0]
        low, high = lowest(rate), highest(rate)
        bounds = (1 / high, 1 / low) if model.coalescence_time else (low, high)
        found = {
            "reticulations": Parameter("reticulations", int(fewest), int(most), discrete=True),
            "coalescence_rate": Parameter("coalescence_rate", *bounds, log=True),
        }
        for name, prior in self._drawn.items():
            minor = name in (
                *EstimationError.model_fields,
                "reduce_reticulations_to",
                "coalescence_time",
            )
            discrete = isinstance(prior, Integer | Discrete)
            log = isinstance(prior, LogUniform)
            found.setdefault(name, Parameter(name, prior.low, prior.high, discrete, log, minor))
        return list(found.values())

    @property
    def _drawn(self) -> dict[str, Prior]:
        """The settings that vary, without one that would repeat the column of reticulations."""
        drawn = {name: each for name, each in self._settings.items() if isinstance(each, Prior)}
        keep = self.model.reduce_reticulations_to
        if lowest(keep) >= 0 and highest(keep) <= lowest(self.model.minimum_reticulations):
            drawn.pop("reduce_reticulations_to", None)
        return drawn

    def simulate(
        self, keys: PRNGKeyArray, fixed: Mapping[str, NDArray] | None = None
    ) -> dict[str, NDArray]:
        """`fixed` gives, for each key, values that replace those drawn from the named priors."""
        return self._simulate(self.draw(keys, fixed).results, detail=False)[0]

    def simulate_features(self, keys: PRNGKeyArray) -> tuple[dict[str, NDArray], Features | None]:
        return self._simulate(self.draw(keys).results, detail=True)

    def encoder(self, sample: Features, outputs: int, key: PRNGKeyArray) -> SplitEncoder:
        return SplitEncoder(sample, outputs, key)

    def observe(self, data: GeneTreeSet) -> tuple[dict[str, NDArray], Features | None]:
        """The statistics and features of observed trees, as one row."""
        return statistics.observe(
            data, self._thresholds, exact_quartets=self._exact_quartets, detail=True
        )

    def share_with_enough_taxa(self) -> float:
        """The share of the prior's networks that reach the design's number of taxa."""
        keys = jax.random.split(jax.random.key(0), self.batch_size)
        found = self.draw(keys)
        share = float(found.found.sum() / found.tries.sum())
        if share < LEAST_SHARE:
            raise self._too_few(share)
        return share

    def _too_few(self, share: float) -> InputError:
        return InputError(
            f"Only {share:.2%} of the config's networks reach the {self.most_taxa} taxa of the"
            " data before another halt stops them. Raise 'halt time' or 'halt reticulations'."
        )

    def draw(self, keys: PRNGKeyArray, fixed: Mapping[str, NDArray] | None = None) -> lanes.Search:
        """The parameters and the network's size for each key."""
        replaced = np.full((len(keys), len(self._settings)), np.nan, np.float32)
        for name, values in (fixed or {}).items():
            replaced[:, self.column_of(name)] = values
        wanted = self.design and self.design.taxa
        roomy = not self.model.distance_matters or self.design is not None
        for taxa in [self.most_taxa] if roomy else self._taxa_steps:
            rules = None if self._given else self._rules(taxa, 1)
            found = histories.search(self._recipe, keys, replaced, rules=rules, taxa=wanted)
            found = jax.device_get(found)
            if not np.any(found.results.status == networks.OUT_OF_TAXA):
                break
        else:
            raise InputError(
                f"A network passed {MOST_TAXA} taxa. Lower 'halt taxa' or 'halt time'."
            )
        histories.check(found)
        if not found.found.all():
            raise self._too_few(found.found.sum() / found.tries.sum())
        if not self._given and found.results.events.max() > MOST_EVENTS:
            raise InputError(
                f"A network passed {MOST_EVENTS:,} events. Lower 'halt reticulations'."
            )
        return found

    @property
    def _taxa_steps(self) -> list[int]:
        return sorted({min(self._smallest.taxa << step, self.most_taxa) for step in range(10)})

    def _rules(self, taxa: int, events: int) -> Rules:
        model = self.model
        leaf_functions = (
            model.speciation_leaf_function,
            model.hybridization_leaf_function,
            model.introgression_leaf_function,
        )
        success = model.reticulation_function if model.distance_matters else None
        return Rules(leaf_functions, success, taxa, events)

    def needs(self, draw: Draw) -> NDArray:
        """The capacities of taxa and of events for each row."""
        if self._given:
            return np.tile([self.most_taxa, 0], (len(draw.values), 1))
        taxa = ladder(np.asarray(draw.taxa), self._taxa_steps)
        usual = self._smallest.events or -(-(2 * taxa + 16) // 32) * 32
        doublings = np.ceil(np.log2(np.maximum(draw.events / usual, 1))).astype(int)
        extra = min(highest(self.model.halt_reticulations), MOST_EVENTS) * self.model.introgresses
        return np.stack([taxa, np.minimum(usual << doublings, taxa - 1 + int(extra))], axis=1)

    def plain_design(self, taxa: int) -> Design:
        species = np.repeat(np.arange(taxa), self.model.individuals).tolist()
        return Design(species=species, trees=self._trees)

    @property
    def feature_shape(self) -> tuple:
        """Simulators that agree in this have statistics and features that can be compared."""
        return self._tips, self._trees, self._thresholds

    def setup(self, need: list[int]) -> tuple[Recipe, Rules | None, Network | None]:
        """What `histories.unfold` takes at one pair of capacities."""
        return self._recipe, None if self._given else self._rules(*need), self._given

    def _layout(self, taxa: int) -> Layout:
        design = self.design or self.plain_design(taxa)
        if len(design.species) < 4:  # Room for a quartet, though no tree will have one.
            design = design.replace(species=(*design.species, taxa, taxa))
        return statistics.make_layout(design, self._exact_quartets)

    def width(self, rows: int) -> int:
        """Simulations side by side in a CPU's vector lanes; one, where its loci fill them."""
        wide = self._trees < 400 and self._tips <= 64
        return lanes_for(rows, 32 * max(64 // self._trees, 1) if wide else 1)

    def column_of(self, name: str) -> int:
        """Where a setting is among a draw's values."""
        return list(self._settings).index(name)

    def named_draws(self, draw: Draw) -> dict[str, NDArray]:
        """The columns of the settings that have priors."""
        columns = {name: np.asarray(draw.values)[:, self.column_of(name)] for name in self._drawn}
        whole = {name for name, prior in self._drawn.items() if isinstance(prior, Integer)}
        return {
            name: each.astype(np.int32) if name in whole else each for name, each in columns.items()
        }

    def _simulate(self, draw: Draw, detail: bool) -> tuple[dict[str, NDArray], Features | None]:
        def run(need: list[int], rows: NDArray[np.bool_]) -> tuple:
            (recipe, rules, given), layout = self.setup(need), self._layout(need[0])
            static = {"rules": rules, "sampling": self.sampling, "detail": detail}
            truth, counted = _count(
                recipe, layout, given, draw, rows, width=self.width(len(rows)), **static
            )
            size = statistics.graph_size(self._tips)
            return truth, *statistics.finish(
                counted, rows, layout, self._thresholds, size, self._smallest.splits
            )

        truth, values, features = in_groups(run, self.needs(draw), np.ones(len(draw.values), bool))
        columns = {
            name: truth[name] for name in ("coalescence_rate", "taxa", "reticulations", "depth")
        }
        columns |= {name: values[name] for name in self.statistics}
        return columns | self.named_draws(draw), features


@functools.partial(jax.jit, static_argnames=("rules", "sampling", "detail", "width"))
def _count(
    recipe: Recipe,
    layout: Layout,
    given: Network | None,
    draw: Draw,
    chosen: Array,
    *,
    rules: Rules | None,
    sampling: Sampling,
    detail: bool,
    width: int,
) -> tuple[dict[str, Array], statistics.Counted]:
    source = rules or given
    assert source is not None

    def kernel(draw: Draw) -> tuple[dict[str, Array], statistics.Counted]:
        past = histories.unfold(recipe, draw, source, layout.species, layout.sampled, sampling)
        sides = histories.reported_splits(past, draw, sampling)
        tips = (layout.species[:, None] < past.networks.taxa[None, :]).sum(axis=0)
        return past.truth, statistics.count(sides, past.present, layout, tips, detail)

    return lanes.map_chosen(kernel, draw, chosen, width)
