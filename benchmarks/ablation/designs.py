"""Designs with a known truth, kept apart from ``policylab.simulation``, on which constants were
first tuned. Each takes a random generator and returns a ``Draw``.

Studies have two folds, so a model is trained on half of the people stated. A design that no table
uses is there to check that a change to a model does no harm elsewhere.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax

from policylab import Stage, Study


@dataclass(frozen=True)
class Draw:
    """A sample, and the truth about its first decision. Any later decision gives arm 1."""

    study: Study
    law: Any  # of the outcome: ``mean()`` and ``cdf(t)`` are (arms, people), as in scipy.stats
    chances: np.ndarray  # (arms, people)


@dataclass(frozen=True)
class Mixture:
    """The law ``first`` with chance ``share``, and otherwise ``second``."""

    share: np.ndarray
    first: Any
    second: Any

    def mean(self):
        return self.share * self.first.mean() + (1 - self.share) * self.second.mean()

    def cdf(self, at):
        return self.share * self.first.cdf(at) + (1 - self.share) * self.second.cdf(at)

    def rvs(self, size, random_state):
        first, second = (law.rvs(size, random_state) for law in (self.first, self.second))
        return np.where(random_state.random(size) < self.share, first, second)


@dataclass(frozen=True)
class Restricted:
    """A survival time that is cut off at ``horizon``."""

    time: Any
    horizon: float

    def mean(self):
        times = (np.arange(50) + 0.5) / 50 * self.horizon
        return self.horizon * self.time.sf(times[:, None, None]).mean(axis=0)

    def cdf(self, at):
        return np.where(at < self.horizon, self.time.cdf(at), 1)


def covariates(random, people, count):
    """(count, people): normal, with correlation 0.2."""
    return np.sqrt(0.8) * random.normal(size=(count, people)) + random.normal(0, 0.2**0.5, people)


def arm_numbers(count=2):
    return np.arange(count)[:, None]


def _assign(random, x, law, log_odds):
    """A table of covariates x0, x1, …, the arm and the outcome, and everyone's chances."""
    shape = law.mean().shape
    chances = softmax(np.zeros(shape) + log_odds, axis=0)
    arm = (random.random(shape[1]) > chances.cumsum(axis=0)[:-1]).sum(axis=0)
    y = law.rvs(shape, random)[arm, np.arange(shape[1])]
    return pd.DataFrame(x.T).add_prefix("x").assign(arm=arm, y=y), chances


def _study(frame, **options):
    named = [name for name in frame if name.startswith("x")]
    arms = sorted(set(frame["arm"]))
    return Study(frame, "y", "arm", named, arms=arms, folds=2, **options)


def one_stage(random, x, law, log_odds=None, **options):
    """Without ``log_odds`` (arms, people), a trial with equal arms."""
    frame, chances = _assign(random, x, law, 0.0 if log_odds is None else log_odds)
    return Draw(_study(frame, randomized=log_odds is None, **options), law, chances)


def small(random, **options):
    x, arm = covariates(random, 120, 4), arm_numbers()
    return one_stage(random, x, stats.norm(x[0] - x[1] / 2 + arm * (0.3 + 0.7 * x[2])), **options)


def sparse(random):
    x, arm = covariates(random, 600, 30), arm_numbers()
    return one_stage(random, x, stats.norm(1.5 * x[0] - x[1] + arm * x[2]))


def dense(random):
    """Many small slopes, and an effect that does not vary."""
    x, arm = covariates(random, 600, 15), arm_numbers()
    return one_stage(random, x, stats.norm(np.cos(np.arange(15)) @ x / 4 + arm / 2))


def precise(random):
    """Covariates that explain nearly everything."""
    x, arm = covariates(random, 400, 6), arm_numbers()
    return one_stage(random, x, stats.norm(8 * x[0] + 3 * x[1] + x[1] ** 2 + arm * x[2] / 2, 0.5))


def wild(random, people=800, tails=1.0):
    """Long-tailed covariates whose effects level off."""
    z, arm = covariates(random, people, 4), arm_numbers()
    x = np.array([np.exp(1.5 * tails * z[0]), np.sinh(2 * z[1]), z[2], np.exp(z[3])])
    return one_stage(random, x, stats.norm(z[0] + z[1] / 2 + arm * (z[2] + z[3] / 2)))


def small_and_wild(random):
    return wild(random, 200, tails=1.4)


def curves(random, people=1200, **options):
    x, arm = covariates(random, people, 6), arm_numbers()
    mean = (
        np.sin(2 * x[0])
        + x[1] * x[2] / 2
        + np.abs(x[3])
        + arm * (np.tanh(2 * x[1]) + x[0] * x[4] / 2)
    )
    return one_stage(random, x, stats.norm(mean, 0.8), **options)


def product(random):
    """An interaction that is far larger than the noise."""
    x, arm = covariates(random, 2000, 3), arm_numbers()
    return one_stage(random, x, stats.norm(2 * x[0] * x[1] + arm * x[2], 0.5))


def steps(random):
    """A large study with jumps."""
    x, arm = covariates(random, 8000, 3), arm_numbers()
    return one_stage(random, x, stats.norm(2.0 * (x[0] > 0.4) + arm * np.sign(x[1] + 0.3)))


def uneven(random, **options):
    x, arm = covariates(random, 800, 5), arm_numbers()
    spread = np.exp(0.7 * x[1] + arm * (0.4 - x[2] / 3))
    return one_stage(random, x, stats.norm(x[0] + arm * (x[3] - x[1] / 2), spread), **options)


def curved_spread(random):
    """The noise is least in the middle of a covariate's range."""
    x, arm = covariates(random, 1600, 4), arm_numbers()
    return one_stage(random, x, stats.norm(x[0] + arm * x[2], 0.3 + np.abs(x[1])))


def bounded_score(random):
    """A score from 0 to 1, whose skew turns with its mean."""
    x, arm = covariates(random, 2400, 3), arm_numbers()
    mean = expit(0.8 * x[0] + arm * x[1] / 2)
    return one_stage(random, x, stats.beta(4 * mean, 4 * (1 - mean)))


def weak(random):
    """Two slopes of the effect that are both barely detectable."""
    x, arm = covariates(random, 600, 2), arm_numbers()
    return one_stage(random, x, stats.norm(x[0] + arm * (x[0] - x[1]) / 4))


def heavy(random, **options):
    x, arm = covariates(random, 800, 5), arm_numbers()
    return one_stage(random, x, stats.t(1.7, x[0] + x[1] ** 2 / 2 + arm * x[2]), **options)


def skewed(random, **options):
    """Like medical costs."""
    x, arm = covariates(random, 800, 5), arm_numbers()
    median = np.exp(0.6 * x[0] - 0.3 * x[1] + arm * (0.2 + 0.4 * x[2]))
    return one_stage(random, x, stats.lognorm(0.9, scale=median), **options)


def zeros(random):
    x, arm = covariates(random, 1000, 5), arm_numbers()
    spent = stats.gamma(2, scale=np.exp(0.4 * x[1] + 0.3 * arm * x[2]))
    share = expit(1.5 * x[0] - 0.3 + arm * x[2])
    return one_stage(random, x, Mixture(share, spent, stats.bernoulli(0)))


def no_change(random):
    """A change from baseline, which is exactly zero for many."""
    x, arm = covariates(random, 4000, 3), arm_numbers()
    share = expit(1.5 * x[1] - 1.5 + 2 * arm)
    return one_stage(random, x, Mixture(share, stats.bernoulli(0), stats.norm(x[0] + arm * x[1])))


def rare_event(random):
    x, arm = covariates(random, 4000, 3), arm_numbers()
    return one_stage(random, x, stats.bernoulli(expit(1.5 * x[0] - 3 + arm * x[1])))


def counts(random):
    x, arm = covariates(random, 800, 5), arm_numbers()
    return one_stage(random, x, stats.poisson(np.exp(0.5 + x[0] / 2 + 0.4 * arm * x[1])))


def yes_no(random):
    x, arm = covariates(random, 800, 5), arm_numbers()
    return one_stage(random, x, stats.bernoulli(expit(1.5 * x[0] - 1.5 + arm * x[1])))


def unequal(random):
    """One person in ten is treated, and their outcomes are noisier."""
    x, arm = covariates(random, 400, 8), arm_numbers()
    law = stats.norm(x[0] + x[1] / 2 + arm * x[2], 1 + arm)
    return one_stage(random, x, law, -2.2 * arm)


def confounded(random, people=800, **options):
    x, arm = covariates(random, people, 8), arm_numbers()
    law = stats.norm(x[0] + x[1] + arm * (1 + x[0] / 2))
    return one_stage(random, x, law, arm * (2.2 * x[0] + x[1]), **options)


def confounded_by_boosting(random):
    return confounded(random, 2000, propensity_model="boosting")


def curved_choice(random):
    """The choice of arm bends and interacts."""
    x, arm = covariates(random, 1200, 5), arm_numbers()
    severity = np.abs(x[0]) + x[1] * x[2] / 2 - 0.9
    return one_stage(
        random, x, stats.norm(severity + arm * x[3]), arm * (1.5 * severity + x[3] / 2)
    )


def three_arms(random):
    x, arm = covariates(random, 900, 6), arm_numbers(3)
    effects = np.array([0 * x[0], x[1], np.abs(x[2]) - x[1] / 2])
    return one_stage(
        random, x, stats.norm(x[0] + effects), (arm - 1) * x[0] / 2 + (arm == 1) * x[1]
    )


def five_arms(random):
    x, arm = covariates(random, 1200, 6), arm_numbers(5)
    law = stats.norm(x[0] + x[3] ** 2 / 3 + np.cos(arm) * x[1] + (arm == 4) * x[2], 1 + arm / 4)
    return one_stage(random, x, law, 0.4 * np.sin(arm) * x[0] - arm / 5)


def censored(random, dependence=0.7):
    x, arm = covariates(random, 300, 12), arm_numbers()
    time = stats.weibull_min(1.5, scale=np.exp(x[0] / 2 + arm * (0.3 + x[1] / 3)))
    frame, chances = _assign(random, x, time, 0.0)
    end = random.exponential(2 * np.exp(dependence * x[0]))
    frame = frame.assign(event=1 * (frame["y"] <= end), y=np.minimum(frame["y"], end))
    study = _study(frame, randomized=True, event="event", horizon=1.2)
    return Draw(study, Restricted(time, 1.2), chances)


def selectively_censored(random):
    """Those who would live longest are lost soonest."""
    return censored(random, dependence=-1.0)


def missing(random):
    x, arm = covariates(random, 800, 5), arm_numbers()
    law = stats.norm(x[0] + x[1] ** 2 / 2 + arm * x[2])
    frame, chances = _assign(random, x, law, 0.0)
    seen = random.random(800) < expit(1 + 1.5 * x[0] - frame["arm"] * x[2])
    return Draw(_study(frame.assign(y=frame["y"].where(seen)), randomized=True), law, chances)


def two_stages(random, leaving=0.0):
    """Responders need no second decision. A share ``leaving`` of all outcomes is lost."""
    people = 800
    x, arm = covariates(random, people, 3), arm_numbers()
    center, responds = 2 * x[0] + arm * x[1], expit(arm - 1.5 + 1.5 * x[2])
    law = Mixture(responds, stats.norm(center + 3, 2**0.5), stats.norm(center + 1, 2**0.5))
    first, second = random.integers(2, size=(2, people))
    responded = random.random(people) < responds[first, np.arange(people)]
    interim = random.normal(center[first, np.arange(people)])
    y = random.normal(interim + np.where(responded, 3, second))
    frame = pd.DataFrame(x.T).add_prefix("x")
    frame = frame.assign(
        arm=first,
        interim=interim,
        second=np.where(responded, np.nan, second),
        y=np.where(random.random(people) < leaving, np.nan, y),
    )
    stages = [
        Stage("arm", ["x0", "x1", "x2"], propensity=0.5),
        Stage("second", ["interim"], propensity=0.5),
    ]
    return Draw(Study(frame, "y", stages=stages, folds=2), law, np.full((2, people), 0.5))


def two_stages_missing(random):
    return two_stages(random, leaving=0.4)


def curves_by_network(random):
    return curves(random, outcome_model="network")


def heavy_by_network(random):
    return heavy(random, outcome_model="network")


def skewed_by_network(random):
    return skewed(random, outcome_model="network")


def small_by_lines(random):
    return small(random, outcome_model="linear")
