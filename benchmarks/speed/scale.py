"""Time and peak memory on large and wide data. Each job runs in a process of its own."""

import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import policylab
from benchmarks.speed.timing import clinic, seconds, with_arms
from policylab.methods.learn.tree_search import TreeSearch, candidate_thresholds
from policylab.simulation.designs import DESIGNS


def study_of(frame):
    covariates, arms = frame.filter(like="x").columns, range(frame["treatment"].max() + 1)
    return policylab.Study(frame, "outcome", "treatment", covariates, arms=arms)


def everything(result):
    """What a page shows before anything is unfolded."""
    return repr(result), result.curves


def method(fit):
    return lambda frame, _: lambda: everything(fit(study_of(frame)))


def who_benefits(frame, _):
    def work():
        effects = policylab.who_benefits(study_of(frame))
        return repr(effects), effects.calibration, effects.curve("x1")

    return work


def tree_search(frame, _):
    stage = study_of(frame).sample.stages[0]
    x, rewards = stage.terms, frame["outcome"].to_numpy() * stage.given
    return lambda: TreeSearch(x, candidate_thresholds(x, stage.encoding), 2, 10).best(rewards)


def stages(frame, _):
    """The design's own covariates, with as many rows."""
    design = DESIGNS["three-stage"]
    return lambda: everything(policylab.quantile_otr(design.study(len(frame))))


def reading(frame, folder):
    frame.to_csv(folder / "data.csv", index=False)
    return lambda: policylab.read_table(folder / "data.csv")


def scoring(frame, _):
    rule = policylab.mean_otr(study_of(frame.head(2000))).rule
    return lambda: rule.assess(frame)


def report(frame, folder):
    return lambda: policylab.write_report(study_of(frame), folder / "report.html")


# Each takes the data and a scratch folder, prepares, and returns the work to time.
JOBS = {
    "benefit": who_benefits,
    "entropy": method(partial(policylab.entropy_learning, n_boot=0)),
    "otr": method(policylab.quantile_otr),
    "ope": method(
        partial(policylab.quantile_ope, policy="1 if x1 > 0; otherwise 0", tau=[0.1, 0.5, 0.9])
    ),
    "tree": method(partial(policylab.quantile_otr, form="tree")),
    "tree-search": tree_search,
    "three-stages": stages,
    "reading": reading,
    "scoring": scoring,
    "report": report,
}


def _measure(job, rows, covariates, arms):
    frame = clinic(rows, covariates)
    with tempfile.TemporaryDirectory() as folder:
        work = JOBS[job](with_arms(frame, arms) if arms > 2 else frame, Path(folder))
        return seconds(lambda _: work()), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def measure(job, rows, covariates, arms=2):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measure, job, rows, covariates, arms).result()


def growth(job, rows):
    (small, _), (large, memory) = measure(job, rows // 10, 20), measure(job, rows, 20)
    return (
        f"{job}, {rows:,} rows: {large:.1f} s, {memory:.1f} GiB; "
        f"{large / small:.1f}× the time of a tenth of the rows"
    )


def wide(job):
    time, memory = measure(job, 5000, 100)
    return f"{job}, 5,000 rows and 100 covariates: {time:.1f} s, {memory:.1f} GiB"


def many_arms(job, arms, rows):
    time, memory = measure(job, rows, 20, arms)
    return f"{job}, {arms} arms and {rows:,} rows: {time:.1f} s, {memory:.1f} GiB"


METHODS = ("benefit", "entropy", "otr", "ope", "tree")
LARGEST = dict.fromkeys(JOBS, 1_000_000) | dict.fromkeys(["tree-search", "report"], 100_000)
BENCHMARKS = {job: partial(growth, job, rows) for job, rows in LARGEST.items()}
BENCHMARKS |= {f"wide-{job}": partial(wide, job) for job in METHODS}
BENCHMARKS |= {
    f"{arms}-arms-{job}": partial(many_arms, job, arms, rows)
    for arms, rows in ((4, 1_000_000), (12, 100_000))
    for job in METHODS
}
