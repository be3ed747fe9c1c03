"""Saying that another form of rule does clearly better."""

from policylab.methods.rule_fit import RuleFit
from policylab.views.text.wording import Wording

# A search for a tree takes time with the rows and the square of the terms. Beyond either of these
# it would hold a page up, so only a reader who picks the tree gets the comparison.
MOST_ROWS, MOST_TERMS = 20_000, 50


def quick_better_form(fit: RuleFit) -> RuleFit | None:
    terms = sum(stage.terms.shape[1] - 1 for stage in fit.study.sample.stages)
    is_quick = len(fit.study) <= MOST_ROWS and terms <= MOST_TERMS
    return fit.better_form if is_quick or fit.settings.form == "tree" else None


def better_form_words(fit: RuleFit, better: RuleFit) -> str:
    form = "A tree" if better.settings.form == "tree" else "A linear rule"
    gain = Wording.of(fit).improves(fit.gain_of(better))
    return f"{form} does clearly better here. On held-out people it {gain} over this rule."
