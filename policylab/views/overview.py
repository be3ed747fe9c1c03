"""The question with each method's answer, and the methods side by side on one measure."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pandas as pd

from policylab.analysis import Results
from policylab.base.arrays import repeatable
from policylab.base.caveats import Caveat
from policylab.base.errors import InputError, listing
from policylab.methods.checks.data import data_caveats
from policylab.methods.evaluate.rivals import Contrast
from policylab.methods.objectives import Mean, Quantile
from policylab.methods.policy_value import PolicyValue
from policylab.methods.rule_fit import RuleFit
from policylab.nuisance.crossfit import nuisance_of
from policylab.rules.settings import costs_by_arm
from policylab.study.arms import REFERENCE, Arms
from policylab.views.benefit import benefit_view
from policylab.views.blocks import Answer, Block, Table, Text
from policylab.views.entropy import entropy_view
from policylab.views.evidence import rule_title
from policylab.views.ope import ope_view, policy_words
from policylab.views.otr import otr_view
from policylab.views.refusals import is_refusal, until_refused
from policylab.views.text.context import all_pairs
from policylab.views.text.notes import HOUSEKEEPING
from policylab.views.text.numbers import percent, share
from policylab.views.text.rivals import best_alternative, leading_rivals
from policylab.views.text.wording import Wording, capitalised

NO_BREAK = "\N{NO-BREAK SPACE}"
METHOD_VIEWS = {
    "Who benefits": benefit_view,
    "Entropy learning": entropy_view,
    "Optimal treatment rule": otr_view,
    "Policy evaluation": ope_view,
}


def question_view(results: Results) -> Iterator[Block]:
    sample = results.study.sample
    choices = "; and then who ".join(map(_choice, sample.arms))
    aim = "raise" if sample.higher_is_better else "lower"
    words = Wording(results.study)
    yield Text(
        f"To {aim} {f'the {words.measure}' if words.is_risk else words.outcome}, who {choices}?"
    )
    stated = {ope_view: f": {policy_words(results)}"}
    for title, view in METHOD_VIEWS.items():
        blocks = until_refused(partial(view, results))
        first = next(block for block in blocks if isinstance(block, Answer) or is_refusal(block))
        yield Text(title + stated.get(view, ""), "strong")
        yield first
    # What every answer assumes belongs beside the summary, which may be all that is read.
    for caveat in data_caveats(results.study, results.analysis.seed):
        if not caveat.withholds and caveat.code not in HOUSEKEEPING:
            yield caveat


def _choice(arms: Arms) -> str:
    if arms.is_pair:
        return f"should get {arms.name(1)} rather than {arms.name(REFERENCE)}"
    return f"should get which of {listing(map(arms.name, arms.listed), len(arms), quote=False)}"


def comparison_view(results: Results) -> Iterator[Block]:
    """A table for the analysis's quantile, if it has one, and a table for the mean."""
    entries: dict[str, RuleFit | PolicyValue] = {}
    stated = [] if isinstance(results.analysis.ope.policy, str) else ["ope"]
    for name in ["entropy", "otr", "mean", *stated]:
        try:
            result = getattr(results, name)
            withheld = result.verdict.kind == "withheld"
        except InputError as error:
            yield Caveat("refused", f"One method is left out. {error}", withholds=True)
            continue
        title = "The stated policy" if name == "ope" else rule_title(result.settings)
        entries[f"{title} (verdict withheld)" if withheld else title] = result
    if not entries:
        return
    for tau in [None] if results.otr_is_for_mean else [results.analysis.otr.tau, None]:
        yield _comparison(results, entries, tau)
    budget = results.analysis.otr.budget
    yield Text(
        "Every row of a table is the same measure, estimated doubly robustly on the same people; "
        "a learned rule's is held out. Brackets hold 95% intervals. The rules are not tested "
        "against each other, and the best of several rows tends to look better than it is."
        + (f" Only the optimal rules keep to the budget of {percent(budget)}." if budget else ""),
        "note",
    )


@repeatable
def _comparison(
    results: Results, entries: dict[str, RuleFit | PolicyValue], tau: float | None
) -> Table:
    # Any cost is charged to every policy, including those that were learned without it.
    study, cost = results.study, results.analysis.otr.cost
    nuisance = nuisance_of(study, results.analysis.seed, costs_by_arm(cost, study.sample.arms))
    words, objective = Wording(study, tau, cost), Mean() if tau is None else Quantile(tau)
    standings = {
        title: replace(
            result.comparison, nuisance=nuisance, objective=objective, estimator="dr", budget=None
        ).standing
        for title, result in entries.items()
    }
    first = next(iter(standings.values()))  # the fixed policies stand alike in all
    against, rivals = [best_alternative(first), first.reference], leading_rivals(first)
    rows = {
        title: [own.row(own.in_hand), *(own.row(Contrast(own.in_hand, r)) for r in against)]
        for title, own in standings.items()
    }
    rows |= {words.label(rival): [first.row(rival)] for rival in rivals}
    headings = ["Value", *(f"Against {words.policy(rival)}" for rival in against)]
    cells = [
        {
            headings[place]: f"{words.number(row, place > 0)} "
            + f"({words.interval(row, place > 0)})".replace(" ", NO_BREAK)
            for place, row in enumerate(estimates)
        }
        for estimates in rows.values()
    ]
    shown = pd.DataFrame(cells, index=list(rows))
    treated = "Treated" if all_pairs(study.sample.arms) else f"Not on {words.arms(first.reference)}"
    shown[treated] = pd.Series(
        {title: ", ".join(map(share, result.share_treated)) for title, result in entries.items()}
    )
    shown = shown.fillna("").rename_axis("Policy")
    data = pd.concat(
        {title: pd.DataFrame(found, index=headings[: len(found)]) for title, found in rows.items()},
        names=["policy", "measure"],
    )
    note = f"A {words.good_sign} difference favours the row's policy."
    if len(rivals) < len(first.rivals):
        note += f" The leading {len(rivals)} of {len(first.rivals)} fixed policies are shown."
    return Table(capitalised(words.measure), shown, data, note)
