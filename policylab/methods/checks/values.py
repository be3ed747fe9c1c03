"""Caveats on the values of the policies in hand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from policylab.base.arrays import Array
from policylab.base.caveats import Caveat
from policylab.base.errors import listing
from policylab.columns.values import number_text
from policylab.methods.checks.diagnostics import overlap, unfollowed_share
from policylab.methods.evaluate.comparison import Comparison, rival_evaluation
from policylab.methods.evaluate.evaluation import Evaluation
from policylab.methods.evaluate.rivals import Candidate, InHand, fixed_rivals
from policylab.methods.evaluate.standing import Standing
from policylab.methods.objectives import Mean, Objective, Quantile
from policylab.nuisance.crossfit import Nuisance
from policylab.study.arms import Arms

# In each pair, passing the first withholds the verdict, and passing the second warns.
UNLIKELY_SHARE = (0.05, 0.01)  # without it, two intervals in three miss where there is no overlap
EFFECTIVE_SIZE = (15, 40)  # without it, one in six misses a skewed mean in a trial of 30
PEOPLE_IN_TAIL = (4, 10)  # without it, three in five miss a 99th percentile in a trial of 200
# How far a policy's mean weight must be from 1, in standard errors and in itself. Chance passes the
# second in a small study, and a slightly wrong propensity model passes the first in a large one.
WEIGHT_ERRORS, WEIGHT_EXCESS = 5.0, 0.1
CLEARLY_BEATEN = 0.01  # a p-value; at 5%, a sound rule would be doubted too often
MOST_OF_A_KIND = 4  # caveats about single policies; more would bury the others
POINT_MASS = 0.05  # a smaller share of ties is mere rounding, and moves a quantile little
# A rule flatters itself on its own people, so one that shows less than this share of its held-out
# gain there is not the rule that was checked. A higher share would doubt sound rules by chance.
LEAST_GAIN_SHOWN = 0.5

Evaluations = Mapping[Candidate, Evaluation]


def value_caveats(comparison: Comparison) -> list[Caveat]:
    """All that bears on the verdict of a comparison."""
    found = [*_bounded(_overlap_caveats(comparison.evaluations)), *_weight_caveats(comparison)]
    return [
        *found,
        *_final_rule_caveats(comparison),
        *objective_caveats(comparison, comparison.objective),
    ]


def arm_caveats(nuisance: Nuisance) -> list[Caveat]:
    """Whether the data can say what would happen, on average, to everyone on each arm."""
    evaluations: Evaluations = {
        rival: rival_evaluation(nuisance, rival, "dr") for rival in fixed_rivals(nuisance, Mean())
    }
    follow_up = _bounded(_follow_up_caveats(evaluations, Mean()))
    return [*_bounded(_overlap_caveats(evaluations)), *follow_up]


def objective_caveats(comparison: Comparison, objective: Objective) -> list[Caveat]:
    found = _bounded(_follow_up_caveats(comparison.evaluations, objective))
    if isinstance(objective, Quantile):
        found += _quantile_caveats(comparison, objective)
    return found


def _bounded(caveats: Iterable[Caveat]) -> list[Caveat]:
    """The gravest few of each kind, since there can be many rivals."""
    kept_so_far: list[Caveat] = []
    found = list(dict.fromkeys(caveats))
    for caveat in sorted(found, key=lambda each: not each.withholds):
        if sum(each.code == caveat.code for each in kept_so_far) < MOST_OF_A_KIND:
            kept_so_far.append(caveat)
    return [caveat for caveat in found if caveat in kept_so_far]


def _policy_words(candidate: Candidate, stages: Sequence[Arms]) -> str:
    if isinstance(candidate, InHand):
        return f"the {candidate.noun}"
    pairs = zip(stages, candidate.arms, strict=True)
    arms = " then ".join(stage.name(arm) for stage, arm in pairs)
    return f"a lottery for {arms}" if candidate.is_lottery else f"giving everyone {arms}"


def _final_rule_caveats(comparison: Comparison) -> Iterator[Caveat]:
    """Whether the final rule bears out a win by its stand-ins."""
    standing = comparison.standing
    if comparison.final is None or standing.verdict.kind != "personalise":
        return

    def merit(evaluation: Evaluation) -> float:
        return comparison.nuisance.sample.direction * comparison.objective.point(evaluation)

    best_rival = max(merit(comparison.evaluations[rival]) for rival in standing.affordable)
    own_gain = merit(replace(comparison.own, versions=(comparison.final,))) - best_rival
    held_out_gain = merit(comparison.own) - best_rival
    if np.isfinite(held_out_gain) and own_gain < LEAST_GAIN_SHOWN * held_out_gain:
        message = (
            "Rules learned from parts of the data beat their rivals on held-out people, but the "
            "final rule shows little of that gain even on its own people, so the held-out value "
            "does not describe it. A few extreme covariate values can do this. Check them, or try "
            "another form of rule."
        )
        yield Caveat("rule-falls-short", message, "value", withholds=True)


def lottery_caveats(standing: Standing) -> Iterator[Caveat]:
    if any(r.is_lottery and standing.beats(r, standing.in_hand) for r in standing.rivals):
        message = (
            "Spending the budget by lottery does better than this rule. A rule must treat people "
            "who look alike the same way, so it may leave budget unspent. Use a lottery, or give "
            "the rule covariates that tell more people apart."
        )
        yield Caveat("lottery-better", message, "value")


def challenger_caveats(own: Comparison, challenger: Comparison) -> Iterator[Caveat]:
    gap = challenger.own.mean.minus(own.own.mean).iloc[0]
    gain = own.nuisance.sample.direction * gap["estimate"]
    if gain > 0 and gap["p_value"] <= CLEARLY_BEATEN:
        message = (
            f"The mean-optimal rule, found by direct search, does better than this one by "
            f"{number_text(gain)} (standard error {number_text(gap['std_error'])}) on held-out "
            "people. Prefer that rule."
        )
        yield Caveat("direct-search-better", message, "value")


def _follow_up_caveats(evaluations: Evaluations, objective: Objective) -> Iterator[Caveat]:
    """Whether every kind of person is followed as far as the quantile, or the mean, in hand."""
    for candidate, evaluation in evaluations.items():
        if evaluation.nuisance.observation.censoring is None:
            return
        stages = evaluation.nuisance.sample.arms
        time = objective.point(evaluation)
        if np.isfinite(time) and (share := unfollowed_share(evaluation, time)) > UNLIKELY_SHARE[0]:
            message = (
                f"Under {_policy_words(candidate, stages)}, {share:.0%} of people are of a "
                f"kind almost never followed up to {number_text(time)}, so nobody can stand in "
                "for them. Choose a lower τ or an earlier horizon."
            )
            yield Caveat("poor-follow-up", message, "value", True, candidate.name(stages))


def _overlap_caveats(evaluations: Evaluations) -> Iterator[Caveat]:
    nuisance = next(iter(evaluations.values())).nuisance
    stages = nuisance.sample.arms
    recorded = " with an outcome recorded" if any(nuisance.observation.staying) else ""
    measures = {key: overlap(evaluation) for key, evaluation in evaluations.items()}
    alike = len({f"{measured.unlikely_share:.0%}" for measured in measures.values()}) == 1
    for candidate, (size, unlikely, _) in measures.items():
        policy, name = _policy_words(candidate, stages), candidate.name(stages)
        if unlikely > UNLIKELY_SHARE[1]:
            message = (
                f"Under {'every policy' if alike else policy}, {unlikely:.0%} of people would get "
                f"an arm that people like them almost never got{recorded}, so its value leans on "
                f"extrapolation. Restrict the study to people who could have had any arm{recorded}."
            )
            about = None if alike else name
            yield Caveat("poor-overlap", message, "value", unlikely > UNLIKELY_SHARE[0], about)
        elif size < EFFECTIVE_SIZE[1]:
            message = (
                f"The value of {policy} rests on about {size:.0f} people after weighting, so its "
                "interval is rough. More data would help."
            )
            yield Caveat("small-effective-size", message, "value", size < EFFECTIVE_SIZE[0], name)


def _weight_caveats(comparison: Comparison) -> Iterator[Caveat]:
    """Valid weights average one. If a fixed policy's do and this one's do not, it is at fault."""
    weights = comparison.own.policy_weights[-1]
    excess = comparison.nuisance.sample.units.totals(weights - 1)
    fixed = overlap(comparison.evaluations[comparison.drawn[1]]).mean_weight
    is_off = abs(fixed - 1) < WEIGHT_EXCESS < abs(weights.mean() - 1)
    if is_off and abs(excess.sum()) > WEIGHT_ERRORS * np.linalg.norm(excess):
        message = (
            f"The {comparison.in_hand.noun} matches the arm received "
            f"{'more' if weights.mean() > 1 else 'less'} often than chance allows. It seems to use "
            "something that follows from the treatment, or that belongs among the covariates."
        )
        yield Caveat("policy-uses-treatment", message, "value", withholds=True)


def _quantile_caveats(comparison: Comparison, objective: Quantile) -> Iterator[Caveat]:
    evaluations, tau = comparison.evaluations, objective.tau
    size = min(overlap(evaluation).effective_size for evaluation in evaluations.values())
    if (beyond := size * min(tau, 1 - tau)) < PEOPLE_IN_TAIL[1]:
        safe = min(np.ceil(100 * PEOPLE_IN_TAIL[1] / max(size, 1)) / 100, 0.5)
        remedy = f"Choose τ from {safe:g} to {1 - safe:g}" if safe < 0.5 else "Compare means"
        message = (
            f"τ = {tau:g} is extreme for this sample: only about {beyond:.0f} people lie beyond "
            f"it under one of the policies. {remedy}."
        )
        yield Caveat("extreme-tau", message, "value", beyond < PEOPLE_IN_TAIL[0])

    values = {key: objective.point(evaluation) for key, evaluation in evaluations.items()}
    if unreached := [key for key, value in values.items() if value == np.inf]:
        curves = (evaluation.distribution for evaluation in evaluations.values())
        reached = min(d.rising[np.searchsorted(d.support, d.limit, "right") - 1] for d in curves)
        stages = comparison.nuisance.sample.arms
        names = listing((_policy_words(key, stages) for key in unreached), quote=False)
        lower = f"τ below {np.floor(100 * reached) / 100:g}, or " if reached >= 0.02 else ""
        message = (
            f"The τ = {tau:g} quantile is not reached under {names}: too few have the event "
            f"before follow-up ends. Choose {lower}the restricted mean."
        )
        yield Caveat("not-reached", message, "value", len(unreached) == len(values))
        return
    yield from _point_mass(comparison, tau, np.array(list(values.values())))


def _point_mass(comparison: Comparison, tau: float, values: Array) -> Iterator[Caveat]:
    grid = comparison.nuisance.grid
    places = np.searchsorted(grid.support, values)
    masses = grid.share[places] - grid.share[places - 1]
    if masses.max() <= max(POINT_MASS, 2.5 / len(grid.place)):
        return
    place, value = places[masses.argmax()], number_text(values[masses.argmax()])
    curves = [evaluation.distribution.rising for evaluation in comparison.evaluations.values()]
    start, end = max(curve[place - 1] for curve in curves), min(curve[place] for curve in curves)
    start, end = np.floor(start * 1000) / 1000, np.ceil(end * 1000) / 1000
    sides = {f"below {start:g}": start >= 0.005, f"above {end:g}": end <= 0.995}
    ranges = [words for words, has_room in sides.items() if has_room]
    remedy = "Compare means"
    if ranges and start < end and len(grid.support) > 3:
        remedy = f"Choose τ {' or '.join(ranges)}, or compare means"
    quantile = "median" if tau == 0.5 else f"τ = {tau:g} quantile"
    if tied := bool((values == values[0]).all()):
        finding = f"Every policy's {quantile} is {value}, so it cannot tell them apart"
    else:
        finding = f"A {quantile} of {value} moves only in jumps"
    message = f"{finding}: {masses.max():.1%} of people have exactly that outcome. {remedy}."
    yield Caveat("point-mass", message, "value", withholds=tied)
