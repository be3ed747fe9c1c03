"""Run the speed benchmarks: ``python -m benchmarks.speed [GROUP or GROUP:NAME ...]``."""

import sys

from benchmarks.speed import browser, peers, scale
from benchmarks.speed.timing import Skipped

GROUPS = {"peers": peers.BENCHMARKS, "browser": browser.BENCHMARKS, "scale": scale.BENCHMARKS}


def main(wanted):
    for group, benchmarks in GROUPS.items():
        for name, benchmark in benchmarks.items():
            if not wanted or {group, f"{group}:{name}"} & set(wanted):
                try:
                    print(f"{group}:{name} | {benchmark()}", flush=True)
                except Skipped as reason:
                    print(f"{group}:{name} | skipped: {reason}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
