"""One arm against the reference at one stage: its rows, its name, and choosing which to show."""

from collections.abc import Callable, Iterable, Iterator

import pandas as pd

from policylab.methods.result import Result
from policylab.study.arms import REFERENCE, Arms
from policylab.study.study import Study
from policylab.views.blocks import Block, OneAtATime
from policylab.views.text.wording import at_stage


def contrast_rows(
    table: pd.DataFrame | pd.Series, study: Study, index: int, arm: int
) -> pd.DataFrame:
    """One contrast's part of a table that may have the levels ``stage`` and ``arm``."""
    for level, key in (("stage", index + 1), ("arm", study.sample.arms[index].label(arm))):
        if table.index.names[0] == level:
            table = table[table.index.get_level_values(0) == key].droplevel(0)
    return table


def contrast_name(arms: Arms, arm: int) -> str:
    return f"{arms.name(arm)} against {arms.name(REFERENCE)}"


def at_contrast(study: Study, index: int, arm: int) -> str:
    """What to add to a title, where there are several stages or several contrasts."""
    arms, stage = study.sample.arms[index], at_stage(study, index)
    return stage if arms.is_pair else f"{stage} ({contrast_name(arms, arm)})"


def by_contrast(
    result: Result, index: int, build: Callable[[int], Iterable[Block]]
) -> Iterator[Block]:
    """What ``build`` gives for each arm but the reference, opening on the leading one."""
    return one_contrast_at_a_time(result.study, index, build, _leading_arm(result, index))


def one_contrast_at_a_time(
    study: Study, index: int, build: Callable[[int], Iterable[Block]], first: int
) -> Iterator[Block]:
    arms = study.sample.arms[index]
    others = arms.others
    if len(others) == 1:
        yield from build(others[0])
        return
    yield OneAtATime(
        f"Comparison shown{at_stage(study, index)}",
        [contrast_name(arms, arm) for arm in others],
        lambda place: build(others[place]),
        others.index(first),
    )


def _leading_arm(result: Result, index: int) -> int:
    """The arm that a winning policy gives most, or else the one that looks best for everyone."""
    if result.verdict.kind == "personalise":
        return 1 + int(result.comparison.versions[-1][index][1:].sum(axis=1).argmax())
    return next(r.arms[index] for r in result.standing.fixed if r.arms[index] != REFERENCE)


def each_contrast(result: Result, index: int, build: Callable[[int], Block]) -> Block:
    """``by_contrast`` for a single block, which can then share a row with another."""
    (block,) = by_contrast(result, index, lambda arm: [build(arm)])
    return block
