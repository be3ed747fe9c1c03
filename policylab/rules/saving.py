"""A fitted rule as a file. It holds the rule, its evidence and its origin, and nobody's row."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

from policylab.base.caveats import Caveat
from policylab.base.writing import write_whole
from policylab.rules.boundaries import Boundary, Leaf, Linear, Resampled
from policylab.rules.rule import Evidence, Origin, Rule
from policylab.rules.stage_rule import StageRule
from policylab.saved.documents import Document, File
from policylab.study.encoding import Encoding


@dataclass(frozen=True)
class SavedRule:
    """``in_words`` is for whoever opens the file in an editor, who meets the verdict first."""

    evidence: Evidence
    in_words: tuple[str, ...]
    origin: Origin
    stages: tuple[StageRule, ...]
    resampled: Resampled

    def __post_init__(self) -> None:
        counts = {len(self.stages), len(self.resampled), len(self.origin.roles.stages)}
        _require(len(counts) == 1, "its parts disagree on the number of stages")
        for part, resampled in zip(self.stages, self.resampled, strict=True):
            _require(len(part.arms) > 1 and all(part.arms.labels), "an arm has no label")
            _require(bool(resampled), "it has no resampled rules")
            _check_encoding(part.encoding)
            for boundary in (part.boundary, *resampled):
                _check_boundary(boundary, len(part.arms), len(part.encoding.names))
        for arms in self.evidence.best:
            pairs = zip(arms, self.stages, strict=False)
            known = sum(0 <= arm < len(part.arms) for arm, part in pairs)
            _require(known == len(arms) == len(self.stages), "its evidence names an unknown arm")


RULE_FILE = Document("policylab rule", SavedRule, sealed=True)


def rule_bytes(rule: Rule) -> bytes:
    origin, evidence = rule.origin, rule.support
    for kind, model in origin.roles.unnamed_models.items():
        message = (
            f"The {kind} model, a {type(model).__name__}, cannot be saved. Recommendations are "
            "unchanged, but to get a held-out value from the saved rule, it is learned again with "
            f"the default {kind} model, so that value can differ."
        )
        warnings.warn(message, stacklevel=4)
        caveat = Caveat(f"{kind}-model-not-saved", message, "value")
        evidence = replace(evidence, caveats=(*evidence.caveats, caveat))
    origin = replace(origin, roles=origin.roles.with_named_models())
    words = tuple(part.describe() for part in rule.stages)
    return RULE_FILE.dump(SavedRule(evidence, words, origin, rule.stages, rule.resampled))


def save_rule(rule: Rule, path: str | Path) -> None:
    write_whole(path, rule_bytes(rule))


def load_rule(file: File) -> Rule:
    """Reopen a rule that ``Rule.save`` or the dashboard saved, from a path or from its bytes."""
    saved = RULE_FILE.load(file)
    return Rule(saved.stages, saved.origin, saved.evidence, saved.resampled)


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _check_encoding(encoding: Encoding) -> None:
    levels = {item.name: range(len(item.levels)) for item in encoding.covariates}
    for item in encoding.covariates:
        places = [item.fill, *item.level_of.values()] if item.levels else []
        _require(all(p in levels[item.name] for p in places), f"'{item.name}' lacks a level")
    for term in encoding.terms:
        known = all(
            factor.column in levels and factor.level in (None, *levels[factor.column])
            for factor in term.factors
        )
        _require(known and bool(term.factors), f"the term '{term.name}' has no column or level")
        _require(term.scale > 0, f"the scale of '{term.name}' is not positive")


def _check_boundary(boundary: Boundary, arms: int, terms: int) -> None:
    _require(boundary.arms == arms, f"a rule chooses among {boundary.arms} arms, and not {arms}")
    if isinstance(boundary, Linear):
        for count in map(len, boundary.coefficients):
            _require(count == terms, f"a rule has {count} coefficients for {terms} terms")
        return
    _require(all(0 <= leaf.arm < arms for leaf in boundary.leaves), "a leaf has an unknown arm")
    splits = [split for leaf in boundary.leaves for split in leaf.splits]
    _require(all(0 < split.term < terms for split in splits), "a tree splits on an unknown term")
    _require(_divides_everyone(boundary.leaves), "a tree's leaves overlap or leave people out")


def _divides_everyone(leaves: tuple[Leaf, ...]) -> bool:
    """Each split halves what is left, so the leaves of a whole tree add up to one."""
    return sum(0.5 ** len(leaf.splits) for leaf in leaves) == 1
