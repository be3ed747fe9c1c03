"""A learned rule with everything that is known about it."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from policylab.base.arrays import Floats, computed
from policylab.base.caveats import Caveat
from policylab.base.memo import cached, kept
from policylab.methods.benefit.effect_modification import Projection, project
from policylab.methods.benefit.groups import effects_by_pick
from policylab.methods.benefit.qini import qini_curve
from policylab.methods.checks import values as checks
from policylab.methods.checks.data import data_caveats
from policylab.methods.evaluate.comparison import Comparison
from policylab.methods.evaluate.rivals import Contrast, InHand
from policylab.methods.learn.held_out import held_out_policies
from policylab.methods.learn.kinds import learner_of
from policylab.methods.learn.learner import Learner, final_rule
from policylab.methods.objectives import Objective
from policylab.methods.result import Result
from policylab.methods.scores import Policy, StageScores, follow_policy, policy_of
from policylab.methods.tables import by_arm, by_stage, by_stage_and_arm
from policylab.nuisance.crossfit import Nuisance, nuisance_of
from policylab.rules.boundaries import agreement
from policylab.rules.fingerprint import Fingerprint
from policylab.rules.rule import Evidence, Origin, Rule
from policylab.rules.settings import Settings, costs_by_arm
from policylab.rules.stage_rule import StageRule, describe_stages
from policylab.stats.estimates import ALPHA
from policylab.study.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class RuleFit(Result):
    """The result of ``entropy_learning``, ``quantile_otr`` or ``mean_otr``.

    Effects and differences are in the outcome's units and direction, net of any cost. An effect is
    an arm's against the reference. With more than two arms, such tables have a level ``arm``.
    """

    settings: Settings

    def __post_init__(self) -> None:
        super().__post_init__()
        costs_by_arm(self.settings.cost, self.study.sample.arms)  # refuse an unknown arm at once

    @cached
    def learner(self) -> Learner:
        return learner_of(self.settings)

    @property
    def objective(self) -> Objective:
        return self.learner.objective

    @computed
    def nuisance(self) -> Nuisance:
        costs = costs_by_arm(self.settings.cost, self.study.sample.arms)
        return nuisance_of(self.study, self.seed, costs)

    @computed
    def stages(self) -> tuple[StageRule, ...]:
        """The rule for each stage. Unlike ``rule``, this does not wait for the evidence."""
        pairs = zip(self.study.sample.stages, final_rule(self.nuisance, self.learner), strict=True)
        return tuple(
            StageRule(stage.arms, stage.encoding, boundary, stage.covariates_outside_rule)
            for stage, boundary in pairs
        )

    @computed
    def rule(self) -> Rule:
        """The rule with its evidence, to save or to apply to new people."""
        study, standing = self.study, self.standing
        is_narrowed = self.verdict.kind != "withheld" and standing.worse
        best = tuple(rival.arms for rival in standing.could_be_best) if is_narrowed else ()
        return Rule(
            self.stages,
            Origin(study.digest, study.roles, self.settings, self.seed),
            Evidence(self.verdict.kind, best, len(study), self.caveats),
            self.learner.resampled(self.nuisance, self.n_boot),
            _fingerprint(study),
        )

    @computed
    def _final_policy(self) -> Policy:
        return policy_of(self.study.sample, [part.boundary for part in self.stages])

    @computed
    def table(self) -> pd.DataFrame:
        """A row per term, in the covariates' own units; for a tree, a row per leaf."""
        return self.learner.table(self.nuisance, self.n_boot)

    @computed
    def draws(self) -> tuple[pd.DataFrame, ...]:
        """For each stage of a linear rule, the resampled coefficients: a column per term."""
        sample, tables = self.study.sample, []
        for index, draws in enumerate(self.learner.draws(self.nuisance, self.n_boot)):
            encoding = sample.stages[index].encoding
            own = draws.swapaxes(0, 1) @ encoding.to_own_units
            parts = [pd.DataFrame(rows, columns=encoding.names) for rows in own]
            tables.append(by_arm(sample, index, parts, axis=1))
        return tuple(tables)

    @computed
    def effect_modification(self) -> pd.DataFrame:
        """How each term changes the average effect. The intercept is the average effect itself."""
        return by_stage_and_arm(self.study.sample, [each.tables for each in self._modification])

    @property
    def joint_p_values(self) -> tuple[float, ...]:
        """For each stage, the test that no term changes any arm's average effect."""
        return tuple(projection.joint_p_value for projection in self._modification)

    @computed
    def prognosis(self) -> pd.DataFrame:
        """How each term predicts the outcome, averaged over the arms."""
        sample = self.study.sample
        averages = [(scores.by_arm.mean(axis=0), scores.stage) for scores in self._mean_scores]
        return by_stage([project(values, stage, sample).tables[0] for values, stage in averages])

    @computed
    def highlighted(self) -> pd.Series:
        """Whether the evidence says that a term matters for choosing the arm."""
        changes_benefit, kind = self.effect_modification["p_adjusted"] < ALPHA, self.verdict.kind
        flags = self.learner.highlights(
            self.nuisance, self.n_boot, changes_benefit, kind == "personalise"
        )
        return (flags & (kind != "withheld")).rename("highlighted")

    @computed
    def comparison(self) -> Comparison:
        return self._compare(self.learner)

    @computed
    def value(self) -> pd.DataFrame:
        """The held-out mean or quantile of the rule and of each rival, and the rule's gains."""
        standing = self.standing
        gains = [Contrast(standing.in_hand, rival) for rival in standing.rivals]
        return standing.table([*standing.estimates, *gains]).droplevel(1)

    @computed
    def contrasts(self) -> pd.DataFrame:
        """``value``, followed by differences between fixed policies such as "all - none"."""
        return self.standing.table().droplevel(1)

    @computed
    def groups(self) -> pd.DataFrame:
        """Each arm's held-out average effect among those "recommended" it, and the rest."""
        return effects_by_pick(self.nuisance, self.comparison.versions)

    @computed
    def stability(self) -> tuple[Floats, ...]:
        """By stage, the share of resampled rules that agree with each person's recommendation."""
        resampled = self.learner.resampled(self.nuisance, self.n_boot)
        parts = zip(self.stages, resampled, self.study.sample.stages, strict=True)
        return tuple(
            agreement(own.boundary, others, stage.terms[stage.rows]) for own, others, stage in parts
        )

    @computed
    def qini(self) -> pd.DataFrame:
        """The held-out change from treating nobody, against the share treated."""
        return qini_curve(self.nuisance, self.objective, self._resamples)

    @computed
    def caveats(self) -> tuple[Caveat, ...]:
        found = [*self._checks, *self.learner.caveats(self.nuisance, self.n_boot)]
        if self.learner.challenger and self.verdict.kind != "withheld":
            found += checks.challenger_caveats(
                self.comparison, self._compare(self.learner.challenger)
            )
        return tuple(dict.fromkeys([*found, *checks.lottery_caveats(self.standing)]))

    @computed
    def better_form(self) -> "RuleFit | None":
        """A tree in place of a line, or the reverse, if it is clearly better on held-out people.

        It must also beat every single arm, since there would otherwise be no point in switching.
        """
        if (
            self.verdict.kind == "withheld"
            or (other := self.other_form).verdict.kind != "personalise"
        ):
            return None
        gap = self.gain_of(other)
        is_ahead = gap["ci_low"] > 0 if self.study.sample.higher_is_better else gap["ci_high"] < 0
        return other if is_ahead and gap["p_value"] <= checks.CLEARLY_BEATEN else None

    @cached
    def other_form(self) -> "RuleFit":
        """The default search for the same objective, with the other form of rule."""
        objective = "mean" if self.settings.tau is None else "quantile"
        form = "linear" if self.settings.form == "tree" else "tree"
        return self.with_settings(objective=objective, method="default", form=form)

    def gain_of(self, other: "RuleFit") -> pd.Series:
        """Another rule's held-out value less this one's, on the same people and objective."""
        theirs, own = (fit.standing.estimates[fit.standing.in_hand] for fit in (other, self))
        return theirs.minus(own).iloc[0]

    def with_settings(self, **changes: Any) -> "RuleFit":
        """The same fit with other settings, such as another τ. Models are reused."""
        return replace(self, settings=replace(self.settings, **changes))

    def _compare(self, learner: Learner) -> Comparison:
        nuisance, sample = self.nuisance, self.study.sample
        rule = final_rule(nuisance, learner)
        picks = [part.choose(stage.terms) for part, stage in zip(rule, sample.stages, strict=True)]
        return Comparison(
            nuisance,
            InHand("rule"),
            held_out_policies(nuisance, learner, picks),
            self.objective,
            budget=self.settings.binding_budget,
            final=policy_of(sample, rule),
        )

    @computed
    def _checks(self) -> list[Caveat]:
        return [*data_caveats(self.study, self.seed), *checks.value_caveats(self.comparison)]

    @cached
    def _mean_scores(self) -> tuple[StageScores, ...]:
        return follow_policy(self.nuisance, self.nuisance.mean, self._final_policy).scores

    @computed
    def _modification(self) -> list[Projection]:
        sample = self.study.sample
        return [project(scores.effects[:, 0], scores.stage, sample) for scores in self._mean_scores]

    def _sections(self) -> dict[str, pd.DataFrame]:
        return {
            describe_stages(self.stages): self.table,
            "Effect modification (on the average effect)": self.effect_modification,
            "Held-out value": self.value,
        }


@kept(1)
def _fingerprint(study: Study) -> Fingerprint:
    return Fingerprint.of(study.analysed, study.roles)
