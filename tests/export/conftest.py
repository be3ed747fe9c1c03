import pytest

import policylab
from tests.export.samples import clinic, clinic_study


@pytest.fixture(scope="session")
def frame():
    return clinic()


@pytest.fixture(scope="session")
def results(frame):
    quick = {"n_boot": 100}
    return policylab.analyse(
        clinic_study(frame),
        entropy=quick,
        otr={"tau": 0.25, **quick},
        ope={"policy": "age > 50", "tau": 0.75, **quick},
        seed=3,
        name="clinic.csv",
    )
