"""The Entropy learning page."""

from policylab.ui import state
from policylab.ui.controls import entropy_controls
from policylab.ui.method_page import show_method
from policylab.ui.shell import page
from policylab.views.entropy import entropy_view

PURPOSE = "A treatment rule with a regression table, and what really changes the benefit."

with page("Entropy learning", purpose=PURPOSE):
    results = state.update(entropy=entropy_controls(state.current()))
    show_method(results, "entropy", entropy_view(results))
