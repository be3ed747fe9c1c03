"""Run the validation suite: ``python -m benchmarks.validation [GROUP ...]``."""

import argparse
import sys

from benchmarks.validation import (
    arms,
    benefit,
    evaluation,
    rules,
    slips,
    stages,
    subgroups,
    verdicts,
)

GROUPS = {
    name: cells
    for module in (rules, evaluation, stages, slips, verdicts, arms, subgroups, benefit)
    for name, cells in module.GROUPS.items()
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--only", default="", help="only cells whose name holds this text")
    parser.add_argument("--runs", type=int, help="runs per cell, in place of each cell's own")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    missed = 0
    for group in options.groups or GROUPS:
        for cell in filter(lambda cell: options.only in cell.name, GROUPS[group]):
            if cell.skipped:
                print(f"{group} | {cell.name} | skipped: {cell.skipped}")
                continue
            results = cell.measure(options.runs, options.seed, options.jobs)
            print(f"{group} | {cell.name} | {len(results)} runs")
            for row in cell.judge(results).itertuples():
                verdict = "" if row.met == "" else f"{'met' if row.met else 'MISSED'} {row.target}"
                print(
                    f"  {row.measure:42} {row.mean:7.3f} ± {row.error:.3f}  {verdict}", flush=True
                )
                missed += verdict.startswith("MISSED")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
