"""What every result has: its study and seed, and a printed form with its verdict and caveats."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from html import escape

import pandas as pd

from policylab.base import limits
from policylab.base.caveats import Caveat
from policylab.base.errors import InputError
from policylab.stats.resampling import DEFAULT_RESAMPLES, FEWEST_RESAMPLES
from policylab.study.checks.questions import Question
from policylab.study.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Printed(ABC):
    """Each table is computed when first read."""

    study: Study
    n_boot: int
    seed: int

    def __post_init__(self) -> None:
        if not isinstance(self.study, Study):
            raise InputError("The first argument must be a policylab.Study. Wrap the data in one.")
        limits.require_count("seed", self.seed, 0, 2**32 - 1)
        if self.n_boot != 0:
            limits.require_count("n_boot", self.n_boot, FEWEST_RESAMPLES, limits.RESAMPLES)

    @property
    @abstractmethod
    def verdict(self) -> object: ...

    @property
    @abstractmethod
    def caveats(self) -> tuple[Caveat, ...]: ...

    @property
    def questions(self) -> tuple[Question, ...]:
        """What the user must settle before there can be a verdict."""
        return self.study.questions

    @property
    def _resamples(self) -> int:
        return self.n_boot or DEFAULT_RESAMPLES

    @abstractmethod
    def _sections(self) -> dict[str, pd.DataFrame]:
        """The tables to print, by title."""

    def __repr__(self) -> str:
        parts = [repr(self.study), f"Verdict: {self.verdict}"]
        for title, table in self._sections().items():
            parts.append(f"{title}\n{table.to_string(float_format='{:.4g}'.format)}")
        return "\n\n".join([*parts, *(f"Note: {caveat}" for caveat in self.caveats)])

    def _repr_html_(self) -> str:
        parts = [
            f"<p>{escape(line)}</p>" for line in (repr(self.study), f"Verdict: {self.verdict}")
        ]
        for title, table in self._sections().items():
            parts.append(f"<h4>{escape(title)}</h4>{table.to_html(float_format='{:.4g}'.format)}")
        return "".join([*parts, *(f"<p>Note: {escape(c.message)}</p>" for c in self.caveats)])
