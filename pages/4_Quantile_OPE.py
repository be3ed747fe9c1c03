"""The Quantile OPE page."""

from policylab.ui import state
from policylab.ui.method_page import show_method
from policylab.ui.ope_controls import ope_controls
from policylab.ui.shell import page
from policylab.views.ope import ope_view

PURPOSE = "Off-policy evaluation: the outcomes if everyone followed a policy."

with page("Quantile OPE", purpose=PURPOSE):
    results = state.update(ope=ope_controls(state.current()))
    show_method(results, "ope", ope_view(results))
