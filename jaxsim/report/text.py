"""Results in words, for the terminal and the report alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxsim.abc.posterior import Evidence, Marginal
    from jaxsim.abc.validation import Recovery
    from jaxsim.results import Result, Run, Validation

_NAMES = {
    "reticulations": "number of hybridizations",
    "psi": "number of pulses (Ψ)",
    "omega": "dispersion of times (Ω)",
    "mean_tau": "mean time, E(τ)",
    "var_tau": "variance of times",
}


def title(name: str) -> str:
    return _NAMES.get(name, name.replace("_", " "))


def number(value: float) -> str:
    text = f"{value:.3g}"
    return f"{float(text):,.0f}" if abs(value) >= 999.5 else text


def chance(value: float) -> str:
    """Some hundreds of draws cannot show that anything is certain."""
    return "over 0.99" if value > 0.995 else "under 0.01" if value < 0.005 else f"{value:.2f}"


def span(marginal: Marginal, factor: float = 1.0) -> str:
    low, high = marginal.interval()
    return f"{number(low * factor)} to {number(high * factor)}"


def bayes_factor(evidence: Evidence) -> str:
    if evidence.bayes_factor is None:
        return "undefined, as the prior leaves no choice"
    return f"{evidence.bound or ''} {number(evidence.bayes_factor)}".strip()


def answer(result: Result) -> str:
    """The main finding, with its uncertainty and the fit. A poor fit comes first."""
    marginals, parts = result.posterior.marginals, []
    if "model" in marginals:
        label, mass = max(marginals["model"].probabilities.items(), key=lambda pair: pair[1])
        parts.append(f"The best-supported config is {label} (probability {chance(mass)}).")
    for evidence in list(result.evidence.values())[:1]:
        count = marginals[evidence.hypothesis.parameter]
        parts.append(
            f"The probability of {evidence.hypothesis.wording} is {chance(evidence.probability)}"
            f" (Bayes factor {bayes_factor(evidence)}). The likeliest {title(count.parameter.name)}"
            f" is {count.mode:g} (probability {chance(max(count.probabilities.values()))}; 95%"
            f" interval {span(count)})."
        )
    if not parts:
        parts = [
            f"{title(name)} is about {number(each.median)} (95% interval {span(each)})."
            for name, each in list(marginals.items())[:3]
        ]
    finding, p_value = " ".join(parts), f"p = {result.fit.p_value:.2g}"
    if result.fit.adequate:
        return f"{finding} The model fits the data ({p_value})."
    return (
        f"The model does not fit these data ({p_value}), so the estimates should not be trusted."
        f" Taken at face value: {finding}"
    )


def statistic(result: Result, name: str) -> str:
    """A statistic's name, with its pair where each pair has one alignment."""
    pairs, place = result.details.get("pairs", ()), name.rpartition(".")[2]
    one_each = f"pi.b.{len(pairs) + 1}" not in result.observed
    known = pairs and one_each and result.table.record and place.isdigit()
    return f"{name} ({pairs[int(place) - 1]})" if known else name


def notices(result: Result) -> list[str]:
    found = []
    if result.fit.misfits:
        worst = ", ".join(
            f"{statistic(result, name)} is too {'high' if score > 0 else 'low'}"
            for name, score in result.fit.misfits.items()
        )
        found.append(
            f"{'The fit is doubtful. ' * result.fit.adequate}Against the most similar simulations, {worst}."
        )
    for name, side in result.edges.items():
        found.append(
            f"The {title(name)} piles up at the {side} edge of its prior, and may lie beyond."
            " Widen the prior to see how far."
        )
    return found


def parameter_rows(result: Result) -> list[list[str]]:
    """A header, and a line for each parameter but the pairs' times."""
    rows = [
        ["parameter", "mean", "median", "mode", "95% interval", "95% HPD"]
        + ["truth"] * bool(result.truth)
    ]
    for name, each in result.posterior.marginals.items():
        if not name.startswith("tau.") and not each.parameter.labels:
            low, high = each.hpd()
            cells = [
                title(name),
                *map(number, (each.mean, each.median, each.mode)),
                span(each),
                f"{number(low)} to {number(high)}",
            ]
            if result.truth:
                cells.append(number(result.truth[name]) if name in result.truth else "")
            rows.append(cells)
    return rows


def pair_rows(result: Result) -> list[list[str]]:
    """Each pair's time, and the pairs that more likely than not split in the same pulse."""
    if "shared_pulse" not in result.details:
        return []
    pairs, years = result.details["pairs"], result.details.get("years_per_unit")
    truth = result.truth
    optional = ["years", "95% interval"] * bool(years) + ["truth"] * bool(truth)
    rows = [["", "pair", "median τ", "95% interval", *optional, "likely with"]]
    for place, (pair, shared) in enumerate(
        zip(pairs, result.details["shared_pulse"], strict=True), 1
    ):
        each = result[f"tau.{place}"]
        partners = [
            str(other) for other, mass in enumerate(shared, 1) if mass > 0.5 and other != place
        ]
        cells = [str(place), pair, number(each.median), span(each)]
        cells += [number(each.median * years), span(each, years)] if years else []
        cells += [number(truth[f"tau.{place}"])] if truth else []
        rows.append([*cells, "all" if 0 < len(partners) == len(pairs) - 1 else ", ".join(partners)])
    return rows


def time_unit(result: Result) -> str:
    details = result.details
    if "time_unit" not in details:
        return ""
    unit = (
        "Times are in substitutions per site"
        if details["time_unit"] == 1
        else f"One unit of τ is {details['time_unit']:.4g} substitutions per site"
    )
    if not (years := details.get("years_per_unit")):
        return f"{unit}. Give --mutation-rate for years."
    mean = result["mean_tau"]
    return (
        f"{unit}, or {number(years)} years a unit. E(τ) is {number(mean.median * years)} years"
        f" ({span(mean, years)}), and the buffer β is {number(details['buffer_years'])} years."
    )


def evidence_rows(result: Result) -> list[list[str]]:
    rows = [
        [
            each.hypothesis.wording,
            f"{each.prior:.3f}",
            f"{each.probability:.3f}",
            bayes_factor(each),
        ]
        for each in result.evidence.values()
    ]
    return [["hypothesis", "prior", "posterior", "Bayes factor"], *rows] if rows else []


def sensitivity_rows(result: Result) -> list[list[str]]:
    variants = result.details.get("sensitivity")
    if not variants:
        return []
    own: dict[str, Any] = {
        "factor": 1,
        "tau": "as given",
        **{name: each.to_json() for name, each in result.evidence.items()},
    }
    rows = [
        ["prior on τ", *(f"Pr: {each.hypothesis.wording}" for each in result.evidence.values())]
    ]
    for variant in sorted([*variants, own], key=lambda each: each["factor"]):
        rows.append(
            [
                f"× {variant['factor']:g}: {variant['tau']}",
                *(f"{variant[name]['probability']:.3f}" for name in result.evidence),
            ]
        )
    return rows


def recovery_rows(recovery: Mapping[str, Recovery]) -> list[list[str]]:
    rows = [["parameter", "RMSE", "s.d. of the prior", "95% intervals cover"]]
    for name, each in recovery.items():
        if not each.parameter.labels:
            label = "log " * each.parameter.log + title(name)
            rows.append(
                [label, number(each.rmse), number(each.truth.std()), f"{each.coverage():.1%}"]
            )
    return rows if len(rows) > 1 else []


def confusion_rows(recovery: Mapping[str, Recovery]) -> list[list[str]]:
    if "model" not in recovery:
        return []
    labels, counts = recovery["model"].parameter.labels, recovery["model"].confusion
    return [
        ["true \\ chosen", *labels],
        *([label, *map(str, row)] for label, row in zip(labels, counts, strict=True)),
    ]


def verdict(validation: Validation) -> str:
    recovery, start = validation.recovery, f"In {validation.tests:,} fresh simulations,"
    if "model" in recovery:
        return f"{start} the true config was chosen {recovery['model'].accuracy:.1%} of the time."
    parts = [
        f"the {'log ' * each.parameter.log}{title(name)} had an RMSE of {number(each.rmse)}, and its"
        f" 95% interval covered the truth {each.coverage():.1%} of the time"
        for name, each in recovery.items()
    ]
    return f"{start} {'; '.join(parts)}."


def provenance(run: Run) -> str:
    return f"{run.simulations:,} simulations, {run.summaries} summaries, seed {run.seed}."
