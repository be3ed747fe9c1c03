"""Data that several test files share."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import policylab

SHARED = Path(__file__).parents[2] / "shared" / "data"
REFERENCE = Path(__file__).parent / "reference"


def shared_table(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is not in ../shared/data")
    return policylab.read_table(SHARED / name)


def trial(n=600, seed=0):
    """A 1:1 trial in which the benefit rises with age."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(50, 10, n),
            "weight": random.normal(75, 12, n),
            "site": random.choice(["A", "B", "C"], n),
            "arm": random.integers(2, size=n),
        }
    )
    benefit = (frame["age"] - 50) / 6
    return frame.assign(y=frame["weight"] / 20 + frame["arm"] * benefit + random.normal(size=n))


def study_of(frame, **options):
    roles = {"outcome": "y", "treatment": "arm", "covariates": ["age", "weight", "site"]}
    return policylab.Study(frame, **{**roles, "propensity": 0.5, **options})


def codes(result):
    return {caveat.code for caveat in result.caveats}


def settled(study, reply):
    """The study after a reply, by its place, to the first question."""
    return policylab.Study.from_roles(study.frame, study.questions[0].replies[reply].roles)
