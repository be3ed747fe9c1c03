"""The Quantile OTR page."""

from policylab.ui import state
from policylab.ui.method_page import show_method
from policylab.ui.otr_controls import otr_controls
from policylab.ui.shell import page
from policylab.views.otr import otr_view

PURPOSE = "The optimal treatment rule for the median, the worst-off or the mean."

with page("Quantile OTR", purpose=PURPOSE):
    results = state.update(otr=otr_controls(state.current()))
    show_method(results, "otr", otr_view(results))
