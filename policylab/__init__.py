"""Who should get this treatment, how much does it help, and how sure are we?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from policylab.base.errors import InputError
from policylab.export.analyses import analyse, load_analysis, save_analysis
from policylab.files.examples import load_example
from policylab.files.tables import read_table
from policylab.methods.api import (
    entropy_learning,
    mean_otr,
    predict_outcomes,
    quantile_ope,
    quantile_otr,
    who_benefits,
)
from policylab.rules.rule import Rule
from policylab.rules.saving import load_rule
from policylab.simulation.designs import simulate
from policylab.study.roles import Stage
from policylab.study.study import Study

if TYPE_CHECKING:
    from policylab.export.report import write_report
    from policylab.lab.monte_carlo import monte_carlo
    from policylab.views.figures import figures

# These load Plotly or joblib, so they are imported when first used.
_MODULES = {
    "figures": "policylab.views.figures",
    "monte_carlo": "policylab.lab.monte_carlo",
    "write_report": "policylab.export.report",
}

__all__ = [
    "InputError",
    "Rule",
    "Stage",
    "Study",
    "analyse",
    "entropy_learning",
    "figures",
    "load_analysis",
    "load_example",
    "load_rule",
    "mean_otr",
    "monte_carlo",
    "predict_outcomes",
    "quantile_ope",
    "quantile_otr",
    "read_table",
    "save_analysis",
    "simulate",
    "who_benefits",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'policylab' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
