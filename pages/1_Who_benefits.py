"""The Who benefits page."""

from policylab.ui import state
from policylab.ui.benefit_controls import benefit_controls
from policylab.ui.method_page import show_method
from policylab.ui.shell import page
from policylab.views.benefit import benefit_view

with page("Who benefits", purpose="Does the benefit vary, with what, and by how much?"):
    results = state.update(benefit=benefit_controls(state.current()))
    show_method(results, "benefit", benefit_view(results))
