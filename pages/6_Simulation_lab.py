"""Monte Carlo studies against a known truth, and lessons made from them."""

from policylab.lab.query import OWN_STUDY
from policylab.ui.lab import choose_study, keep_running, run_controls
from policylab.ui.render import render
from policylab.ui.shell import page
from policylab.views.blocks import Text
from policylab.views.lab import describe, study_view
from policylab.views.lessons import lesson_view

with page("Simulation lab", shows_data=False, purpose="How do the methods fare against the truth?"):
    lesson, experiments = choose_study()
    job, running = run_controls(experiments)
    render([Text(describe(experiments[0]), "note")], "lab-context")
    results = job.results
    render(study_view(*results) if lesson == OWN_STUDY else lesson_view(lesson, results), "lab")
    if running:
        keep_running(job)
