"""A cell of the validation suite: a simulated run, repeated, and the averages it must hit."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

NEAR_95 = (0.92, 0.98)
AT_LEAST_92 = (0.92, 1.0)
RESAMPLES = 200


@dataclass(frozen=True)
class Cell:
    """``run`` takes a random generator and returns measurements by name.

    ``summarise`` takes the table of all the runs and returns figures that are not averages. A key
    of ``targets`` applies to every measurement or figure whose name starts with it. Those without
    a target are only reported. A cell that cannot run here says why in ``skipped``.
    """

    name: str
    run: Callable[[np.random.Generator], Mapping[str, float]]
    targets: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    runs: int = 500
    summarise: Callable[[pd.DataFrame], Mapping[str, float]] | None = None
    skipped: str = ""

    def target(self, measure):
        return next((span for key, span in self.targets.items() if measure.startswith(key)), None)

    def measure(self, runs=None, seed=0, jobs=1):
        """A row per run."""
        streams = np.random.default_rng([seed, zlib.crc32(self.name.encode())]).spawn(
            runs or self.runs
        )
        return pd.DataFrame(
            Parallel(jobs)(delayed(self.run)(random) for random in streams), dtype=float
        )

    def judge(self, results):
        """A row per figure. A miss is over two Monte Carlo errors outside its range."""
        measured = results.dropna(axis="columns", how="all").items()
        averages = [(name, own.count(), own.mean(), own.sem()) for name, own in measured]
        rows = []
        for measure, count, mean, error in [*averages, *self._summaries(results)]:
            span = self.target(measure)
            met = "" if span is None else span[0] - 2 * error <= mean <= span[1] + 2 * error
            rows.append((self.name, measure, count, mean, error, span or "", met))
        return pd.DataFrame(
            rows, columns=["cell", "measure", "runs", "mean", "error", "target", "met"]
        )

    def _summaries(self, results):
        """Their Monte Carlo errors come from resampling the runs."""
        if self.summarise is None:
            return []
        resamples = np.random.default_rng(0).integers(len(results), size=(RESAMPLES, len(results)))
        errors = pd.DataFrame([self.summarise(results.iloc[rows]) for rows in resamples]).std()
        figures = self.summarise(results)
        return [(name, len(results), value, errors[name]) for name, value in figures.items()]


def covers(row, truth, low="ci_low", high="ci_high"):
    return (row[low] <= truth + 1e-9) & (truth - 1e-9 <= row[high])
