"""Caveats that belong to a study, whatever is asked of it."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc

from policylab.base import limits
from policylab.base.arrays import Array, Floats
from policylab.base.caveats import Caveat
from policylab.base.errors import listing
from policylab.base.memo import kept
from policylab.columns.values import number_text
from policylab.nuisance.crossfit import Nuisance, nuisance_of
from policylab.nuisance.propensity import Propensity
from policylab.stats.units import Units
from policylab.study.sample import Decision, Sample
from policylab.study.study import Study

# The p-value at which the arms are not as the stated propensity says. A confounded study then gets
# no verdict, at the price of one sound trial in 10,000.
CONTRADICTION = 1e-4
# In each pair, passing the first withholds the verdict, and passing the second warns.
PEOPLE_PER_TERM = (3, 10)  # with fewer, a line can part the people as it pleases
CLUSTERS = (limits.FEWEST_CLUSTERS, 15)  # a standard error rests on one number per cluster
MATCHED = (1.5, 4)  # clusters for each label; without it, one pair-matched trial in six misleads
EVENTS = (3, 10)  # without it, one interval in five misses a mean when ten people spend anything
OUTCOME_CORRELATION = (0.995, 0.95)  # a copy of the outcome absorbs the whole effect
ARM_CORRELATION = 0.9  # names the covariate, where the overlap check could only withhold
MOST_MISSING = 0.5  # beyond it, an answer rests more on who stands in than on what was seen


@kept(2)
def data_caveats(study: Study, seed: int) -> tuple[Caveat, ...]:
    nuisance, sample = nuisance_of(study, seed), study.sample
    found = [*study.caveats, *_assumptions(study), *_matched_clusters(study)]
    for stage, fit in zip(sample.stages, nuisance.propensities, strict=True):
        found += [*_clipping(stage, fit), *_contradiction(stage, fit, sample.units)]
        found += [*_giveaways(stage, nuisance), *_clusters(sample.units, stage)]
        found += [*_size(sample, stage), *_people_per_term(stage)]
    return tuple(dict.fromkeys(found))


def _assumptions(study: Study) -> Iterator[Caveat]:
    sample = study.sample
    if any(stage.is_observational for stage in sample.stages):
        yield Caveat(
            "observational",
            "Treatment is not marked as randomised. These answers hold only if the covariates "
            "include everything that affected both who was treated and the outcome. The data "
            "cannot check this.",
        )
    if missing := int(np.isnan(sample.outcome).sum()):
        most = missing > MOST_MISSING * len(sample)
        too_many = " That is too many to rest a verdict on." if most else ""
        yield Caveat(
            "missing-outcome",
            f"{missing:,} of {len(sample):,} outcomes are missing. Similar people with an outcome "
            "are weighted to stand in for them, which assumes that being missing depends only on "
            f"the arm and the covariates.{too_many}",
            withholds=most,
        )
    if study.event_coding is not None and sample.censored is not None:
        period = ""
        if np.isfinite(sample.horizon):
            period = (
                f" before {number_text(sample.horizon)}, where the period studied ends; a mean is "
                "the mean time up to then"
            )
        yield Caveat(
            "censored",
            f"{study.event_coding.describe()} {int(sample.censored.sum()):,} of {len(sample):,} "
            f"times are censored{period}. Those still followed are weighted to stand in for them, "
            "which assumes that leaving depends only on the arm and the covariates.",
        )


def _clusters(units: Units, stage: Decision) -> Iterator[Caveat]:
    if units.cluster is None:
        return
    count = int(np.count_nonzero(units.totals(stage.given * 1.0), axis=1).min())
    effective = float(units.effective_count(stage.given).min())
    if round(effective) >= CLUSTERS[1]:
        return
    found = f"has only {count} clusters"
    needs = f"{CLUSTERS[0]} in each arm"
    if round(effective) < count:
        found = f"has clusters so unequal that they count as only {effective:.1f} of equal size"
        needs += f", counting as {limits.FEWEST_EFFECTIVE_CLUSTERS} or more"
        if count < CLUSTERS[1]:
            found = f"has only {count} clusters, which count as {effective:.1f} of equal size"
    message = (
        f"One arm of '{stage.arms.treatment}' {found}, so the intervals are wide and rough. A "
        f"verdict needs {needs}. More clusters would help; more people in each would not."
    )
    too_few = count < CLUSTERS[0] or effective < limits.FEWEST_EFFECTIVE_CLUSTERS
    yield Caveat("few-clusters", message, withholds=too_few)


def _matched_clusters(study: Study) -> Iterator[Caveat]:
    """A category that sorts whole clusters into small sets, as matched pairs do.

    The outcome model then predicts each of a set's k clusters from the others, so their scores
    share noise. With the arms balanced in each set, a variance is short by a factor (k − 1) / k.
    """
    units = study.sample.units
    for item in study.sample.stages[0].covariates if units.cluster is not None else ():
        if not item.levels or not MATCHED[0] <= units.count / len(item.levels) < MATCHED[1]:
            continue
        place = np.nan_to_num(item.read(study.analysed[item.name]), nan=item.fill)
        if np.allclose(place, units.spread(units.totals(place) / units.sizes)):
            message = (
                f"'{item.name}' sorts the {units.count} clusters into {len(item.levels)} small "
                "sets, as matching does, so adjusting for it makes the intervals too narrow. Make "
                f"'{item.name}' the cluster, or remove it from the covariates."
            )
            yield Caveat("matched-clusters", message, withholds=True)


def _size(sample: Sample, stage: Decision) -> Iterator[Caveat]:
    """Counted in the smallest arm, which sets how far the intervals can be trusted."""
    name = stage.arms.treatment
    outcome = sample.outcome[stage.decided & ~np.isnan(sample.outcome)]
    if sample.censored is None:
        values, counts = np.unique(outcome, return_counts=True)
        events = int(counts.sum() - counts.max())
        what = f"an outcome other than {number_text(values[counts.argmax()])}"
    else:
        events, what = int(sample.had_event.sum()), "the event"
    expected = events * stage.shares.min()
    if expected < EVENTS[1] and 2 * events < len(outcome):
        message = (
            f"Only {events} people have {what}, or about {expected:.0f} for the smallest arm of "
            f"'{name}', so the intervals are rough. More data, or a commoner outcome, would help."
        )
        # A yes/no outcome's intervals already allow for few events.
        yield Caveat("few-events", message, withholds=expected < EVENTS[0] or not sample.is_yes_no)


def _clipping(stage: Decision, fit: Propensity) -> Iterator[Caveat]:
    if fit.clipped:
        yield Caveat(
            "clipped-propensity",
            f"For {fit.clipped:,} people the estimated chance of the arm they got in "
            f"'{stage.arms.treatment}' was under {fit.floor:.2g}. It was raised to that, so that "
            "they do not dominate.",
        )


def _contradiction(stage: Decision, fit: Propensity, units: Units) -> Iterator[Caveat]:
    """Whether the arms fell as stated: 1{arm = k} − eₖ has mean 0 given the covariates.

    Where only the chance of the arm received is stated, the same holds of 1{arm = k} / e − 1.
    """
    if stage.is_observational:
        return
    arms = stage.arms
    if stage.stated_received is None:
        residuals = (stage.given - fit.chances)[1:] * stage.decided
    else:
        residuals = (stage.given / fit.received - 1) * stage.decided
    if not stage.randomized and _score_test(stage.history[:, :1], residuals, units) < CONTRADICTION:
        shares = (f"{stage.shares[arm]:.1%} got {arms.name(arm)}" for arm in arms.listed)
        evidence = listing(shares, len(arms), quote=False)
    elif _score_test(stage.history, residuals, units) < CONTRADICTION:
        evidence = "the covariates predict the arm beyond that"
    else:
        return
    claim = "at random" if stage.randomized else "with the chances given for the arms received"
    if stage.stated_chances is not None:
        stated = stage.stated_chances[:, stage.rows].mean(axis=1)[arms.listed]
        claim = (
            f"with chances of {listing(map('{:.1%}'.format, stated), len(arms), False)} on average"
        )
    message = (
        f"'{arms.treatment}' is said to be assigned {claim}, but {evidence}. Correct the "
        "probability of treatment among the arms compared, or have it estimated. If some people "
        "could not get every arm, filter the study to those who could."
    )
    yield Caveat("propensity-contradicted", message, withholds=True)


def _score_test(x: Floats, residuals: Floats, units: Units) -> float:
    """The p-value of the robust score test that each row of ``residuals`` is unrelated to ``x``.

    For ``x`` (people, terms) and each unit's sum u of x × residual, (Σu)ᵀ (Σuuᵀ)⁻¹ (Σu) is χ² on as
    many degrees of freedom as terms. Each row is tested alone, with Bonferroni's allowance.
    """
    p_values = []
    for row in residuals:
        scores = units.totals(x.T * row)
        total = scores.sum(axis=1)
        statistic = total @ np.linalg.pinv(scores @ scores.T, rcond=1e-10, hermitian=True) @ total
        p_values.append(float(chdtrc(len(total), statistic)))
    return min(p_values) * len(p_values)


def _giveaways(stage: Decision, nuisance: Nuisance) -> Iterator[Caveat]:
    names = np.array(stage.history_encoding.names[1:], dtype=object)
    seen = stage.decided & (nuisance.observation.complete > 0)
    with_outcome = _correlations(stage.history[seen, 1:], nuisance.sample.outcome[seen])
    if (close := with_outcome > OUTCOME_CORRELATION[1]).any():
        message = (
            f"{listing(names[close])} nearly gives away the outcome (correlation "
            f"{with_outcome.max():.3f}). If it was measured after treatment or computed from the "
            "outcome, remove it. If it is an earlier reading of the same thing, take the change "
            "from it as the outcome."
        )
        # An interim measurement before a later decision may rightly be this close.
        copy = stage is nuisance.sample.stages[0] and bool(
            with_outcome.max() > OUTCOME_CORRELATION[0]
        )
        yield Caveat("covariate-reveals-outcome", message, withholds=copy)
    with_arm = np.max(
        [
            _correlations(stage.history[stage.rows, 1:], 1.0 * arm[stage.rows])
            for arm in stage.given
        ],
        axis=0,
    )
    if (close := with_arm > ARM_CORRELATION).any():
        message = (
            f"{listing(names[close])} nearly gives away the arm (correlation "
            f"{with_arm.max():.2f}), so similar people cannot be compared across arms. If it "
            "follows from the treatment, remove it from the covariates."
        )
        yield Caveat("covariate-reveals-arm", message, withholds=True)


def _correlations(x: Array, y: Array) -> Array:
    if len(y) < 2:
        return np.zeros(x.shape[1])
    y = y - y.mean()
    squares = np.einsum("ij,ij->j", x, x) - len(x) * x.mean(axis=0) ** 2
    return np.abs(y @ x) / np.sqrt(np.maximum(squares, 1e-6) * max(y @ y, 1e-200))


def _people_per_term(stage: Decision) -> Iterator[Caveat]:
    smallest = int(stage.given.sum(axis=1).min())
    terms = stage.terms.shape[1]
    if smallest < PEOPLE_PER_TERM[1] * terms:
        name = stage.arms.name(int(stage.shares.argmin()))
        without = (
            "" if stage.arms.is_pair else f" Or pool {name} with another arm, or leave it out."
        )
        message = (
            f"The smallest arm of '{stage.arms.treatment}' has {smallest:,} people for {terms} "
            f"terms in the rule, under the {PEOPLE_PER_TERM[1]} per term that it needs. Use "
            f"fewer covariates in the rule, or more data.{without}"
        )
        too_few = smallest < PEOPLE_PER_TERM[0] * terms
        yield Caveat("few-per-term", message, "table", withholds=too_few)
