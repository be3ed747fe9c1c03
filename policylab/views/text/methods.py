"""A methods section for a paper, which describes only what this analysis does."""

from collections.abc import Iterator
from importlib.metadata import version
from math import prod

from numpy import isfinite, isnan

from policylab.analysis import Results
from policylab.base.errors import listing
from policylab.columns.values import number_text
from policylab.methods.benefit.variation import variation_of
from policylab.methods.evaluate.rivals import MOST_SEQUENCES
from policylab.methods.learn import held_out
from policylab.nuisance.crossfit import nuisance_of
from policylab.study.arms import REFERENCE
from policylab.views.blocks import Block, Bullets, Heading, Text
from policylab.views.text.context import all_pairs, cost_words, outcome_name
from policylab.views.text.numbers import percent
from policylab.views.text.wording import Wording, percentile

REFERENCES = {
    "Dudík": "Dudík M, Langford J, Li L (2011). Doubly robust policy evaluation and learning. "
    "Proceedings of the 28th International Conference on Machine Learning, 1097–1104.",
    "Jiang": "Jiang B, Song R, Li J, Zeng D (2019). Entropy learning for dynamic treatment "
    "regimes. Statistica Sinica 29(4), 1633–1655.",
    "Kitagawa": "Kitagawa T, Tetenov A (2018). Who should be treated? Empirical welfare "
    "maximization methods for treatment choice. Econometrica 86(2), 591–616.",
    "Wager": "Wager S (2019). On regression tables for policy learning: comment on a paper by "
    "Jiang, Song, Li and Zeng. Statistica Sinica 29(4), 1678–1685.",
    "Wang": "Wang L, Zhou Y, Song R, Sherwood B (2018). Quantile-optimal treatment regimes. "
    "Journal of the American Statistical Association 113(523), 1243–1254.",
    "Xu": "Xu Y, Shi C, Luo S, Wang L, Song R (2022). Quantile off-policy evaluation via deep "
    "conditional generative learning. arXiv:2212.14466.",
}
PROPENSITIES = {
    "stated": "was taken as known",
    "recorded": "was taken as recorded for the arm received, and modelled for the others",
    "randomized": "was the arm's share of the people, as the arms were randomised",
    "constant": "was estimated as a constant",
    "logistic": "was estimated by penalised logistic regression",
    "curved logistic": "was estimated by penalised logistic regression with bends and interactions",
    "boosting": "was estimated by gradient boosting",
}
OUTCOME_MODELS = {
    "quantiles": "Its mean was modelled by penalised regression with data-chosen bends and "
    "interactions, and its distribution by conditional quantiles",
    "network": "Its mean was modelled by penalised regression with data-chosen bends and "
    "interactions, and its distribution by a mixture density network",
    "linear": "Its mean and conditional quantiles were modelled as linear in the covariates",
    "constant": "Its mean and distribution were modelled within each arm, without covariates",
}
ESTIMATORS = {
    "dr": "the doubly robust estimate",
    "ipw": "the normalised inverse-probability estimate",
    "direct": "the outcome model's estimate",
}


def methods_view(results: Results) -> Iterator[Block]:
    parts = _data, _models, _benefit, _entropy, _optimal_rule, _validation, _evaluation
    paragraphs = [" ".join(part(results)) for part in parts]
    yield from map(Text, paragraphs)
    yield Heading("References")
    cited = " ".join(paragraphs)
    yield Bullets([text for author, text in REFERENCES.items() if author in cited])


def propensity_source(model: str) -> str:
    return PROPENSITIES.get(model, f"was estimated by {model}")


def _outcome_model(model: object) -> str:
    if isinstance(model, str):
        return OUTCOME_MODELS[model]
    return (
        f"Its mean was modelled in each arm by {type(model).__name__}, and its distribution by "
        "conditional quantiles"
    )


def _data(results: Results) -> Iterator[str]:
    study, roles, sample = results.study, results.study.roles, results.study.sample
    chosen = f", selected by the condition “{roles.where}”" if roles.where else ""
    of_all = f" of {len(study.frame):,}" if len(study) < len(study.frame) else ""
    better = "higher" if sample.higher_is_better else "lower"
    yield f"We analysed {len(study):,}{of_all} rows{chosen}."
    yield f"The outcome was {outcome_name(study)}, {better} being better."
    for index, stage in enumerate(sample.stages):
        start = f"At stage {index + 1} we" if len(sample.stages) > 1 else "We"
        known, used = roles.history(index), roles.stages[index].rule_columns
        arms = stage.arms
        others = _names(tuple(map(arms.name, arms.others)))
        usable = f"; rules could use {_names(used)}" if set(used) != set(known) else ""
        yield (
            f"{start} compared {others} with {arms.name(REFERENCE)}, "
            f"adjusting for {_names(known)}{usable}."
        )
    if any(caveat.code == "missing-covariate" for caveat in study.caveats):
        yield (
            "Missing covariates were filled with the median or the commonest label, with an "
            "indicator where enough were missing."
        )
    if roles.cluster:
        yield f"Folds, resamples and standard errors kept each {roles.cluster} together."
        yield "Standard errors were cluster jackknives, with Satterthwaite degrees of freedom."


def _models(results: Results) -> Iterator[str]:
    study, roles, sample = results.study, results.study.roles, results.study.sample
    nuisance = nuisance_of(study, results.analysis.seed)
    for number, fit in enumerate(nuisance.propensities, start=1):
        at = f" at stage {number}" if len(sample.stages) > 1 else ""
        how = propensity_source(fit.model)
        is_estimated = fit.model not in ("stated", "recorded", "randomized")
        if is_estimated and roles.propensity_model == "auto":
            how += ", chosen by held-out log loss"
        if fit.clipped:
            how += f", and {fit.clipped:,} chances were raised to {fit.floor:.2g}"
        yield f"The probability of each arm{at} {how}."
    yield (
        "Doubly robust scores (Dudík et al., 2011) combined it with a model of the outcome. "
        f"{_outcome_model(roles.outcome_model)}. Models were cross-fitted over "
        f"{len(nuisance.splits)} folds."
    )
    if not all(stage.randomized for stage in roles.stages):
        yield (
            "Unless treatment was randomised, the results assume that the covariates hold every "
            "common cause of treatment and outcome."
        )
    if study.event_coding:
        yield study.event_coding.describe()
        yield (
            "Censoring was weighted for by a Cox model for each arm, and "
            "assumed independent of survival given arm and covariates."
        )
        if isfinite(sample.horizon):
            yield f"Means are restricted to time {number_text(sample.horizon)}."
    if isnan(sample.outcome).any():
        yield (
            "Missing outcomes were weighted for by the inverse probability of being observed, and "
            "assumed missing at random given arm and covariates."
        )
    if len(sample.stages) > 1:
        yield "Rules were fitted backwards from the last stage, with cumulative weights."


def _benefit(results: Results) -> Iterator[str]:
    options = results.analysis.benefit
    measure = Wording(results.study, options.tau, time=options.time).measure
    yield (
        f"Subgroup effects on the {measure} were estimated from the scores within each group, with "
        "numbers cut into about equal parts at round values. Interaction was tested by a Wald "
        "test, joined for ordered groups with a test of trend by Simes's rule."
    )
    if options.by:
        yield f"The groupings named beforehand were {_names(options.by)}; they were not adjusted."
    yield (
        "Exploratory groupings, by each other covariate and by cross-fitted baseline risk, had "
        "Holm's adjustment. The test that the average benefit varies joined, by Simes's rule, a "
        "joint and a term-by-term test of linear trend, the subgroups' tests, and a test of a "
        "benefit model's predictions for held-out people. Curves were natural splines of the "
        "scores with simultaneous bands."
    )
    if variation_of(results.study, results.analysis.seed).ceiling() is not None:
        yield (
            "The most that personalising could gain was bounded from the upper 95% limit of the "
            "benefit's variance, assuming that it is a sum of smooth functions of single terms."
        )


def _entropy(results: Results) -> Iterator[str]:
    fit, is_pair = results.entropy, all_pairs(results.study.sample.arms)
    regression = "logistic regression" if is_pair else "multinomial logistic regression"
    if fit.settings.method == "published":
        yield (
            f"Entropy learning (Jiang et al., 2019) fitted a {regression} of the arm "
            "received, weighted by the outcome over the probability of that arm."
        )
    else:
        target = "which arm's score was better, weighted by the size of the difference"
        if not is_pair:
            target = "the arms, each weighted by how far its score exceeded the person's lowest"
        yield (
            f"Entropy learning (Jiang et al., 2019) was adapted to the scores: a {regression} "
            f"of {target}."
        )
    if fit.n_boot:
        fixed = (
            ", holding the cross-fitted models fixed" if fit.settings.method == "adjusted" else ""
        )
        yield f"Standard errors came from {fit.n_boot:,} bootstrap resamples{fixed}."
    else:
        yield "Standard errors were sandwich estimates."
    errors = "cluster-robust" if results.study.roles.cluster else "HC3"
    yield (
        "Such coefficients need not show that a covariate changes the benefit (see Wager's "
        "comment), so effect modification was tested by least squares of the doubly robust effect "
        f"on the covariates, with {errors} errors and Holm's adjustment."
    )
    if not is_pair:
        yield (
            "Each effect was an arm's against the reference, and the adjustment covered every "
            "term for every arm."
        )


def _optimal_rule(results: Results) -> Iterator[str]:
    settings = results.otr.settings
    if settings.tau is None:
        yield "We sought the rule with the best mean outcome (Kitagawa and Tetenov, 2018)."
    else:
        yield f"We sought the rule with the best {percentile(settings.tau)} (Wang et al., 2018)."
    if settings.method == "published":
        yield (
            "The inverse-probability value was maximised directly over linear rules."
            if settings.tau is None
            else "As in the CausalDM tutorial, linear conditional quantiles gave one "
            "pseudo-outcome per arm, and the augmented quantile estimate was optimised over linear "
            "rules by Nelder–Mead."
        )
    elif settings.tau is not None:
        yield "The search was made at the best possible quantile, and again at its rule's own."
    if settings.form == "tree":
        yield (
            f"Trees of depth up to {settings.depth} over binned covariates were searched "
            "exhaustively on three quarters of the data, and each leaf's effect was estimated "
            "on the rest."
        )
    else:
        if settings.method == "default":
            yield (
                "Direct search found the best linear rule for the modelled benefits. The best for "
                "the doubly robust scores replaced it only where they showed a gain beyond noise."
            )
        yield (
            "Its coefficients' intervals came from learning the whole rule again on random "
            "quarters (or smaller parts of a very large sample). A coefficient that the data "
            "could not place was given none."
        )
    stages = results.study.sample.arms
    if budget := settings.binding_budget:
        verb = "treat" if all_pairs(stages) else "give an arm other than the reference to"
        yield f"The rule could {verb} at most {percent(budget)} of people."
    if settings.cost:
        yield f"Its values are net of {cost_words(settings.cost, stages)} per treatment."


def _validation(results: Results) -> Iterator[str]:
    yield (
        "Learned rules were valued by sequential validation. People were dealt into "
        f"{held_out.FOLDS} folds set in a ring; each fold was decided by rules learned, with "
        f"outcome models refitted, on the 1 to {held_out.FOLDS - 1} folds before it, and shifted "
        f"if need be to give each arm to within a factor of {held_out.SHARE_RATIO} of the number "
        "that the final rule did; and the doubly robust scores were pooled. The value therefore "
        "describes rules like the final one, learned on part of the data."
    )
    rivals = "every fixed choice of arms"
    if results.otr.settings.binding_budget is not None:
        rivals += " or, under a budget, over treating nobody and treating at random"
    yield (
        f"Personalising was said to help only if the 95% interval favoured the rule over {rivals}."
    )
    choices = prod(map(len, results.study.sample.arms))
    if choices > MOST_SEQUENCES:
        yield (
            f"Of the {choices:,} fixed sequences, those compared were the {MOST_SEQUENCES} best by "
            "inverse-probability weighting and those that keep to one arm."
        )
    if choices > 2:
        yield (
            "A fixed choice was called best if the 95% interval favoured it over each other one. "
            "Short of that, one was called clearly worse if it fell behind the leader after "
            "Bonferroni's adjustment for all pairs."
        )


def _evaluation(results: Results) -> Iterator[str]:
    options = results.analysis.ope
    estimate = ESTIMATORS[options.estimator]
    if results.study.sample.is_yes_no:
        yield f"For policy evaluation, the outcome's probability under each policy was {estimate}."
    else:
        yield (
            f"For policy evaluation (after Xu et al., 2022), quantiles were read from {estimate} "
            "of the outcome's distribution function."
        )
        if options.estimator != "direct":
            yield (
                "Intervals invert that function's interval, differences use paired scores, and "
                "simultaneous bands come from a multiplier bootstrap."
            )
    yield f"We used policylab {version('policylab')} with seed {results.analysis.seed}."


def _names(columns: tuple[str, ...]) -> str:
    return listing(columns, most=len(columns), quote=False) or "no covariates"
