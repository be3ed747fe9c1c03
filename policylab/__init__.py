"""Who should get this treatment, how much does it help, and how sure are we?"""

from policylab.core.errors import InputError
from policylab.core.roles import Stage
from policylab.core.rules import Rule
from policylab.core.study import Study
from policylab.methods.api import (
    entropy_learning,
    mean_otr,
    predict_outcomes,
    quantile_ope,
    quantile_otr,
)
from policylab.sources.designs import simulate
from policylab.sources.files import read_table

__all__ = [
    "InputError",
    "Rule",
    "Stage",
    "Study",
    "entropy_learning",
    "mean_otr",
    "predict_outcomes",
    "quantile_ope",
    "quantile_otr",
    "read_table",
    "simulate",
]
