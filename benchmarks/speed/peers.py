"""policylab beside its peers, on the same data in one run. Each uses one core, unless stated."""

import shutil
import subprocess
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import policylab
from benchmarks.speed.timing import Skipped, seconds
from benchmarks.validation import reference
from policylab.lab.truth import best_linear_rule, linear_strategy
from policylab.methods.objectives import Quantile
from policylab.simulation.designs import DESIGNS

SAVINGS = Path(__file__).parents[3] / "shared" / "data" / "sipp1991_401k.csv"
SAMPLES = {"wang2": 2, "wang4": 2, "two-stage": 10}


def line(work, peer, ours, theirs, target):
    met = "met" if theirs / ours >= target else "MISSED"
    return f"{work}: {ours:.4g} s; {peer}: {theirs:.4g} s; {theirs / ours:,.0f}× ({met}: {target}×)"


def in_r(job, package, frame, tau=0):
    """Seconds, and the coefficients by stage."""
    if not shutil.which("Rscript"):
        raise Skipped("R is not installed")
    probe = ["Rscript", "-e", f"loadNamespace('{package}')"]
    if subprocess.run(probe, capture_output=True).returncode:
        raise Skipped(f"{package} is not installed")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "sample.csv"
        frame.to_csv(path, index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), job, path, str(tau), package]
        time, *rules = subprocess.check_output(command, text=True, cwd=folder).splitlines()
    return float(time), [np.array(rule.split(), dtype=float) for rule in rules]


@cache
def run_r(job, design, n, tau, seed):
    package = "stats" if job == "entropy" else "quantoptr"
    return in_r(job, package, DESIGNS[design].sample(n, seed), tau)


def entropy_bootstrap():
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    frame = DESIGNS["wager"].sample()
    names = list(frame.columns[:5])
    frame[names] = random.normal(size=(len(frame), 5))
    x, a, y = frame[names].to_numpy(), frame["A"].to_numpy(), frame["R"].to_numpy()

    def loop(_):
        for rows in random.integers(len(x), size=(1000, len(x))):
            weight = y[rows] / np.where(a[rows], a[rows].mean(), 1 - a[rows].mean())
            LogisticRegression(C=np.inf, solver="newton-cholesky").fit(x[rows], a[rows], weight)

    def batched(seed):
        study = policylab.Study(frame, "R", "A", names, randomized=True)
        return policylab.entropy_learning(study, "published", n_boot=1000, seed=seed).table

    with threadpool_limits(1):
        theirs = seconds(loop, 3)
    return line("Entropy, 1,000 resamples", "scikit-learn loop", seconds(batched, 9), theirs, 15)


def wager_study(workers):
    theirs = np.median([run_r("entropy", "wager", 4000, 0, seed)[0] for seed in range(3)])
    study = partial(policylab.monte_carlo, "wager", "entropy-published", reps=400, n_boot=100)
    ours = seconds(lambda seed: study(seed=seed, workers=workers).summary, 3)
    return line(f"One run of Wager's study, {workers} core(s)", "nlm in R", ours / 400, theirs, 150)


def read_rule(study, tau):
    fit = policylab.quantile_otr(study, tau)
    return fit.stages, fit.table, fit.value


def fresh_rule(job, design, n, tau, target):
    samples = range(1 if job == "DR_Qopt" else SAMPLES[design])
    theirs = np.median([run_r(job, design, n, tau, seed)[0] for seed in samples])
    ours = seconds(lambda seed: read_rule(DESIGNS[design].study(n, seed), tau), 9)
    return line(f"Quantile rule and held-out value, {design}", job, ours, theirs, target)


def another_tau(design):
    theirs = np.median(
        [run_r("IPWE_Qopt", design, None, 0.25, s)[0] for s in range(SAMPLES[design])]
    )
    study = DESIGNS[design].study()
    read_rule(study, 0.25)
    ours = seconds(lambda step: read_rule(study, 0.3 + step / 20), 9)
    return line(f"Another τ, {design}", "IPWE_Qopt", ours, theirs, 100)


def two_stage_regret():
    design, median = DESIGNS["two-stage"], Quantile(0.5)

    def regret(rules):
        strategy = linear_strategy(design, {stage: rule[None] for stage, rule in enumerate(rules)})
        return best_linear_rule(design, median).value - median.truth(design.population(strategy))

    samples = range(SAMPLES["two-stage"])
    theirs = [regret(run_r("TwoStg_Qopt", "two-stage", 1000, 0.5, seed)[1]) for seed in samples]
    tables = [
        policylab.quantile_otr(design.study(1000, seed)).table["estimate"] for seed in samples
    ]
    ours = [regret([table[stage].to_numpy() for stage in (1, 2)]) for table in tables]
    return f"Regret on {len(ours)} samples: {np.mean(ours):.3f}; TwoStg_Qopt: {np.mean(theirs):.3f}"


def three_arms():
    """Ours starts from the data frame, and ends with the rule's table and its held-out verdict."""
    if not reference.IS_PRESENT:
        raise Skipped(reference.WHY_SKIPPED)
    frames = [reference.draw("regions", 2000, seed)[0] for seed in range(9)]
    theirs = np.median([in_r("forest", "grf", frame)[0] for frame in frames[:3]])

    def analyse(learn, seed):
        frame = frames[seed]
        fit = learn(policylab.Study(frame, "y", "a", frame.filter(like="x").columns, arms=range(3)))
        return fit.table, fit.verdict

    with threadpool_limits(1):
        return " | ".join(
            line(
                f"Three arms, {learn.__name__}",
                "multi_arm_causal_forest",
                seconds(partial(analyse, learn), len(frames)),
                theirs,
                15,
            )
            for learn in (policylab.mean_otr, policylab.entropy_learning)
        )


def who_benefits():
    """Ours starts from the data frame, and ends with every table, a curve and predictions."""
    if not reference.IS_PRESENT:
        raise Skipped(reference.WHY_SKIPPED)

    def analyse(frames, seed):
        frame = frames[seed]
        study = policylab.Study(frame, "y", "a", frame.filter(like="x").columns)
        effects = policylab.who_benefits(study)
        return repr(effects), effects.calibration, effects.curve("x1"), effects.predict(frame)

    lines = []
    for design in ("sine", "hinges", "wide"):
        frames = [reference.draw(design, 1000, seed)[0] for seed in range(5)]
        theirs = np.median([in_r("causal_forest", "grf", frame)[0] for frame in frames[:3]])
        with threadpool_limits(1):
            ours = seconds(partial(analyse, frames), len(frames))
        lines.append(line(f"Who benefits, {design}", "causal_forest", ours, theirs, 5))
    return " | ".join(lines)


def quantile_effects():
    if not (find_spec("doubleml") and find_spec("lightgbm")):
        raise Skipped("DoubleML or LightGBM is not installed")
    if not SAVINGS.exists():
        raise Skipped(f"{SAVINGS.name} is not in ../shared/data")
    from doubleml import DoubleMLData, DoubleMLQTE
    from lightgbm import LGBMClassifier

    frame, taus = policylab.read_table(SAVINGS), np.arange(2, 19) / 20
    names = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]

    def theirs(_):
        learners = [LGBMClassifier(verbose=-1, n_jobs=1) for _ in range(2)]
        data = DoubleMLData(frame, "net_tfa", "e401", names)
        return DoubleMLQTE(data, *learners, quantiles=taus, n_folds=5).fit().confint()

    def ours(seed):
        study = policylab.Study(frame, "net_tfa", "e401", names)
        return policylab.quantile_ope(study, "all", taus, seed=seed).contrasts

    with threadpool_limits(1):
        return line(
            "17 quantile effects, 401(k)", "DoubleMLQTE", seconds(ours, 3), seconds(theirs), 50
        )


BENCHMARKS = {
    "entropy": entropy_bootstrap,
    "wager": partial(wager_study, 1),
    "wager-2": partial(wager_study, 2),
    "wang2": partial(fresh_rule, "IPWE_Qopt", "wang2", None, 0.25, 30),
    "wang4": partial(fresh_rule, "IPWE_Qopt", "wang4", None, 0.25, 30),
    "wang2-tau": partial(another_tau, "wang2"),
    "wang4-tau": partial(another_tau, "wang4"),
    "wang2-dr": partial(fresh_rule, "DR_Qopt", "wang2", None, 0.25, 500),
    "two-stage": partial(fresh_rule, "TwoStg_Qopt", "two-stage", 1000, 0.5, 10),
    "two-stage-regret": two_stage_regret,
    "grf": three_arms,
    "who-benefits": who_benefits,
    "401k": quantile_effects,
}
