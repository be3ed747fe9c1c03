"""The line that says what is being analysed."""

from policylab.analysis import Results
from policylab.core.columns import label_text
from policylab.core.study import Study


def outcome_name(study: Study) -> str:
    name = " + ".join(study.roles.outcome_columns)
    if study.counted_outcome is None:
        return name
    return f"{name} = {label_text(study.counted_outcome)}"


def context_line(results: Results) -> str:
    study = results.study
    arms = ", then ".join(
        f"{stage.arms.name(True)} against {stage.arms.name(False)}" for stage in study.sample.stages
    )
    better = "higher" if study.sample.higher_is_better else "lower"
    outcome = f"outcome {outcome_name(study)}, {better} is better"
    return " · ".join([results.analysis.source.label, f"{len(study):,} rows", arms, outcome])
