"""A small invented trial, in which the drug helps the old and harms the young."""

import shlex
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import policylab
from policylab.cli import main

FIXTURES = Path(__file__).parent / "fixtures"


def clinic(n=400, seed=0, effect=0.3):
    random = np.random.default_rng(seed)
    age, treated = random.uniform(20, 80, n).round(4), random.random(n) < 0.5
    weight = random.normal(75, 10, n).round(4)
    score = 50 + 0.1 * weight + effect * treated * (age - 50) + random.normal(0, 3, n)
    return pd.DataFrame(
        {
            "id": [f"patient-{number:04}" for number in range(n)],
            "age": age,
            "weight": weight,
            "site": random.choice(["Bonn", "Köln", "Ulm"], n),
            "arm": np.where(treated, "drug", "placebo"),
            "score": score.round(4),
        }
    )


def clinic_study(frame, **options):
    roles = {"treated": "drug", "control": "placebo", "propensity": 0.5}
    roles |= {"covariates": ["age", "weight", "site"], "rule_covariates": ["age", "site"]}
    return policylab.Study(frame, "score", "arm", **roles | options)


def survival_study():
    frame = clinic()
    leaves = np.random.default_rng(1).uniform(50, 90, len(frame))
    frame = frame.assign(died=frame["score"] <= leaves, score=np.minimum(frame["score"], leaves))
    return clinic_study(frame, event="died")


def two_stage_study():
    stages = [
        policylab.Stage("a1", ["x1"]),
        policylab.Stage("a2", ["x1", "a1", "x2"], propensity=0.5),
    ]
    return policylab.Study(policylab.simulate("two-stage", 400), "y", stages=stages)


def command(line):
    """Run ``policylab`` with these arguments in this process, and give its exit code."""
    arguments = ["policylab", *shlex.split(line, comments=True)]
    with patch.object(sys, "argv", arguments), pytest.raises(SystemExit) as stopped:
        main()
    return stopped.value.code
