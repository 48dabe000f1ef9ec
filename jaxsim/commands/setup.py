"""From what a user gives, to the study that a command works on."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxsim.abc.protocol import Simulator
from jaxsim.errors import InputError
from jaxsim.formats import alignments
from jaxsim.formats.configs import Dpp, Model, read_config
from jaxsim.formats.inputs import Data, Source, read_data
from jaxsim.formats.msbayes import Dialect
from jaxsim.models.codivergence.data import Alignments
from jaxsim.models.codivergence.model import Codivergence
from jaxsim.models.codivergence.simulator import CodivergenceSimulator
from jaxsim.models.codivergence.study import CodivergenceStudy, design_of
from jaxsim.models.hybridization.data import GeneTreeSet
from jaxsim.models.hybridization.model import Hybridization
from jaxsim.models.hybridization.simulator import HybridizationSimulator
from jaxsim.models.hybridization.study import HybridizationStudy
from jaxsim.models.study import Observation, Study, combine

logger = logging.getLogger(__name__)

Config = str | os.PathLike | Model | Simulator
Configs = Config | Sequence[Config] | Mapping[str, Config] | None
Input = Source | Data | Observation | Mapping[str, float]


@dataclass(frozen=True)
class Options:
    """Settings that only one of the models has."""

    true_trees: bool = False
    stats: str | Sequence[str] | None = None
    sort: int | None = None
    mutation_rate: float | None = None


def as_data(source: Input) -> Data | Observation:
    if isinstance(source, GeneTreeSet | Alignments | Observation):
        return source
    return Observation(source) if isinstance(source, Mapping) else read_data(source)


def load_config(
    path: str | os.PathLike,
    dialect: Dialect | None = None,
    dpp: Dpp = "full",
    **changes: float | None,
) -> Model:
    """`read_config`, with the number of sites of every alignment that exists, and with changes."""
    model = read_config(Path(path), dialect=dialect, dpp=dpp)
    given: dict[str, float | None] = {
        name: value for name, value in changes.items() if value is not None
    }
    if isinstance(model, Hybridization):
        return model.replace(
            **given, **{"coalescence_time": None} if "coalescence_rate" in given else {}
        )
    if given:
        raise InputError(
            f"{path}: --trees and --coalescence-rate are for gene trees. Leave them out."
        )
    return alignments.measure_sites(model, Path(path))


def labels_for(names: Sequence[object]) -> list[str]:
    """Files' names without their endings, unless that makes two alike."""
    paths = [
        Path(name) if isinstance(name, str | os.PathLike) else Path(f"model {k}")
        for k, name in enumerate(names, 1)
    ]
    paths = [path.resolve() for path in paths]
    for labels in (
        [path.stem for path in paths],
        [f"{path.parent.name}-{path.name}" for path in paths],
    ):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]


def as_models(configs: Configs) -> dict[str, Any]:
    """Models or simulators by their labels."""
    if not isinstance(configs, Mapping):
        listed: list[Any] = (
            list(configs)
            if isinstance(configs, list | tuple)
            else []
            if configs is None
            else [configs]
        )
        configs = dict(zip(labels_for(listed), listed, strict=True))
    models: dict[str, Any] = {
        label: load_config(each) if isinstance(each, str | os.PathLike) else each
        for label, each in configs.items()
    }
    if len({type(each) if isinstance(each, Model) else None for each in models.values()}) > 1:
        raise InputError(f"{', '.join(models)}: these configs are for different kinds of data.")
    return {
        label: alignments.measure_sites(each) if _lacks_sites(each) else each
        for label, each in models.items()
    }


def _lacks_sites(model: Any) -> bool:
    return isinstance(model, Codivergence) and any(sample.sites is None for sample in model.samples)


def study_of(models: Mapping[str, Any], options: Options = Options()) -> Study:
    """Exactly what the configs describe."""
    if not models:
        raise InputError("Give a config: the data alone do not say what to simulate.")
    first = next(iter(models.values()))
    if isinstance(first, Codivergence):
        if options.true_trees:
            raise InputError("--true-trees is for gene trees, not for taxon pairs. Leave it out.")
        return CodivergenceStudy(models, options.stats, options.sort, options.mutation_rate)
    _refuse_pair_options(options)
    return (
        HybridizationStudy(models) if isinstance(first, Hybridization) else Study(combine(models))
    )


def _refuse_pair_options(options: Options) -> None:
    if (
        options.sort is not None
        or options.mutation_rate
        or options.stats not in (None, "default", "all")
    ):
        raise InputError(
            "--sort, --mutation-rate and named --stats are for taxon pairs. Leave them out."
        )


def study_like(data: Data | Observation, models: Mapping[str, Any], options: Options) -> Study:
    """What the configs, or the default prior, give for data of this design."""
    if isinstance(data, Observation):
        return study_of(models, options)
    kind, wanted = (
        ("gene trees", Hybridization)
        if isinstance(data, GeneTreeSet)
        else ("taxon pairs", Codivergence)
    )
    for label, model in models.items():
        if not isinstance(model, wanted):
            raise InputError(f"{label}: is no config for {kind}, which is what the input holds.")
    if isinstance(data, Alignments):
        fitted = {label: _for_samples(model, data.model, label) for label, model in models.items()}
        return study_of(fitted or {"input": data.model}, options)
    _refuse_pair_options(options)
    return HybridizationStudy.like(data, models, options.true_trees)


def _for_samples(model: Codivergence, observed: Codivergence, label: str) -> Codivergence:
    """The config's priors, for the data's alignments in the data's order."""
    ours = {(sample.pair, sample.locus): sample for sample in model.samples}
    if len(ours) != len(observed.samples):
        raise InputError(
            f"{label}: has {len(ours)} alignments, but the data have {len(observed.samples)}."
        )
    samples = []
    for sample in observed.samples:
        match = ours.get((sample.pair, sample.locus))
        if match is None or match.sizes != sample.sizes:
            raise InputError(
                f"{label}: its sample table has no pair '{sample.pair}' at locus '{sample.locus}' with"
                f" {sample.sizes[0]} and {sample.sizes[1]} sequences, as the data have. Make them agree."
            )
        samples.append(match.replace(sites=sample.sites))
    return model.replace(samples=samples)


def study_from(
    config: Mapping[str, Any],
    source: object,
    options: Options = Options(),
    labels: Sequence[str] = (),
) -> Study:
    """The study behind a stored table or stored summaries."""
    parts = config.get("models", [config])
    labels = labels if len(labels) == len(parts) else labels_for([None] * len(parts))
    if parts[0].get("model") == "hybridization":
        simulators = [HybridizationSimulator.from_description(part) for part in parts]
        return HybridizationStudy(
            dict(zip(labels, (each.model for each in simulators), strict=True)),
            simulators[0].design,
        )
    if parts[0].get("model") == "codivergence":
        models = {
            label: CodivergenceSimulator.from_description(part).model
            for label, part in zip(labels, parts, strict=True)
        }
        return CodivergenceStudy(models, options.stats, options.sort, options.mutation_rate)
    raise InputError(
        f"{source}: was made by a simulator of your own. Pass that as the config, from Python."
    )


def check_design(study: Study, data: Data | Observation, source: object) -> None:
    """Refuse simulations of another design than the data's."""
    made_for = None
    if isinstance(data, GeneTreeSet):
        made_for = (
            study.design_differs(data.design)
            if isinstance(study, HybridizationStudy)
            else "taxon pairs"
        )
    elif isinstance(data, Alignments) and not isinstance(study, CodivergenceStudy):
        made_for = "gene trees"
    elif isinstance(data, Alignments) and isinstance(study, CodivergenceStudy):
        ours, theirs = design_of(data.model), design_of(study.model)
        if len(ours) != len(theirs):
            made_for = f"{len(theirs)} alignments, not {len(ours)}"
        for sample, one, other in zip(data.model.ordered_samples, ours, theirs, strict=False):
            if one != other and not made_for:
                made_for = f"{other[2]} sequences of {other[3]} sites, where"
                made_for += f" '{sample.pair}' has {one[2]} of {one[3]}"
    if made_for:
        ours_in_words = f" ({data.design})" if isinstance(data, GeneTreeSet) else ""
        raise InputError(
            f"{source}: is for another design than the data's{ours_in_words}: {made_for}. Make one that"
            " matches, with `jaxsim simulate --like`."
        )


def check_companion(
    study: Study, data: Data | Observation, first: Data | Observation, name: str, own_prior: bool
) -> None:
    """Refuse a data set that cannot share simulations with the first."""
    try:
        check_design(study, data, "the first input")
    except InputError as error:
        raise InputError(
            f"{name}: {str(error).rpartition(' Make')[0]} Analyse it by itself."
        ) from None
    if own_prior and isinstance(data, Alignments) and isinstance(first, Alignments):
        one, other = (
            each.model.model_dump(exclude={"samples", "simulations"}) for each in (data, first)
        )
        if one != other:
            raise InputError(
                f"{name}: has other priors than the first input. Give one for all with -c."
            )
