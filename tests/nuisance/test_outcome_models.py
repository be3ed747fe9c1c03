from dataclasses import replace

import numpy as np
import pytest
from scipy.special import ndtr

import policylab
from policylab.base.arrays import stream
from policylab.nuisance.crossfit import nuisance_of
from policylab.nuisance.outcome import network
from policylab.stats.resampling import resample_counts
from policylab.stats.units import Units
from tests.studies import study_of, trial


def test_the_networks_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    layers = [
        layer + random.normal(0, 0.2, layer.shape)
        for layer in network._initial_layers(2, 3, random)
    ]
    batch = random.normal(size=(2, 3, 30)), random.normal(size=(2, 30)), random.random((2, 30))
    for layer, gradient in zip(layers, network.loss_and_gradients(layers, *batch)[1], strict=True):
        for place in np.ndindex(layer.shape):
            losses = []
            for step in (1e-6, -2e-6):
                layer[place] += step
                losses.append(network.loss_and_gradients(layers, *batch)[0])
            layer[place] += 1e-6
            assert gradient[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "fits"), [("quantiles", True), ("network", True), ("linear", False)]
)
def test_flexible_models_recover_a_curved_conditional_distribution(model, fits):
    frame = trial(3000)
    age, weight = (frame["age"] - 50) / 10, (frame["weight"] - 75) / 12
    center, spread = (age**2 + age * weight).to_numpy(), np.exp(weight / 4).to_numpy()
    frame["y"] = center + frame["arm"] + spread * np.random.default_rng(1).normal(size=3000)
    nuisance = nuisance_of(study_of(frame, outcome_model=model), 0)
    truth = ndtr((nuisance.grid.thresholds[:, None] - center - 1) / spread)
    assert (np.abs(nuisance.cdf.model[1] - truth).mean() < 0.035) == fits


def test_winsorising_does_not_cut_off_a_strong_interaction():
    frame = trial(3000)
    truth = (2 * (frame["age"] - 50) / 10 * (frame["weight"] - 75) / 12).to_numpy()
    frame["y"] = truth + np.random.default_rng(1).normal(0, 0.5, 3000)
    assert np.mean((nuisance_of(study_of(frame), 0).mean.model - truth) ** 2) < 0.005


def test_a_point_mass_is_modelled():
    frame = trial(3000)
    chance = ndtr((frame["age"] - 50) / 10).to_numpy()
    random = np.random.default_rng(1)
    frame["y"] = (random.random(3000) > chance) * random.exponential(size=3000)
    nuisance = nuisance_of(study_of(frame), 0)
    assert np.abs(nuisance.cdf.model[0, 1] - chance).mean() < 0.06


def test_copies_within_a_cluster_are_not_taken_for_evidence():
    frame = trial(300).assign(person=range(300))
    frame["y"] = np.random.default_rng(1).normal(size=300)
    copies = frame.loc[frame.index.repeat(8)].reset_index(drop=True)

    def error(study):
        return np.mean(nuisance_of(study, 0).mean.model ** 2)

    alone = error(study_of(frame))
    assert error(study_of(copies, cluster="person")) < 1.5 * alone
    nuisance = nuisance_of(study_of(copies, cluster="person"), 0)
    blind = replace(nuisance, sample=replace(nuisance.sample, units=Units(len(copies))))
    assert np.mean(blind.mean.model**2) > 2 * alone


def test_a_trial_gets_a_constant_propensity_and_a_confounded_study_does_not():
    assert policylab.mean_otr(study_of(trial(2000), propensity=None)).propensity_models == (
        "constant",
    )
    confounded = policylab.Study(policylab.simulate("linear"), "y", "a", ["x1", "x2", "x3"])
    assert policylab.mean_otr(confounded).propensity_models == ("logistic",)


def test_folds_and_resamples_keep_clusters_whole():
    frame = trial().assign(ward=np.arange(600) % 30)
    sample = study_of(frame, cluster="ward").sample
    frame["fold"] = sample.folds(5, stream(0, "test"))
    frame["drawn"] = next(resample_counts(sample.units, 1, stream(0, "test")))[0]
    assert frame.groupby("ward")[["fold", "drawn"]].nunique().eq(1).all(axis=None)
    assert frame[["fold", "drawn"]].nunique().gt(2).all()
