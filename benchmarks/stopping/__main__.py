"""python -m benchmarks.stopping CORPORA RECORDINGS"""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from aldaemon.config.stopping import Stopping
from aldaemon.simulation import Mark, Run, judge
from benchmarks.corpora import SPAN_CORPORA, TEXT_CORPORA
from benchmarks.stopping.grid import Case, cases
from benchmarks.tables import print_table

HINDSIGHT_POINTS = 0.5
RULES = {
    "default": Stopping(),
    "bare falls": Stopping(guard=False),
    "small-text": Stopping(rules=["stabilising-predictions"], guard=False),
}
_REPORTED = ("default", "settled advice", "bare falls", "small-text", "hindsight")


class Outcome(NamedTuple):
    """A rule that never fires uses the whole pool, and loses nothing."""

    reason: str | None = None
    used: float = 1
    lost: float = 0


def outcomes(run: Run) -> dict[str, Outcome]:
    full = run.steps[-1].score
    judged = {name: judge(run, settings) for name, settings in RULES.items()}
    marks = {name: judgement.stop for name, judgement in judged.items()}
    marks["settled advice"] = judged["default"].settled
    enough = next(step for step in run.steps if 100 * (full - step.score) <= HINDSIGHT_POINTS)
    marks["hindsight"] = Mark("hindsight", enough.point.size, enough.score)
    return {
        name: Outcome(mark.reason, mark.labelled / run.pool, 100 * (full - mark.score))
        if mark and mark.labelled < run.pool
        else Outcome()
        for name, mark in marks.items()
    }


def summary(runs: Sequence[dict[str, Outcome]], rule: str) -> list[object]:
    own = [run[rule] for run in runs]
    easy = [run[rule] for run in runs if run["hindsight"].used < 0.5]
    return [
        rule,
        f"{fmean(each.used for each in own):.1%}",
        f"{fmean(each.lost for each in own):.2f}",
        f"{max(each.lost for each in own):.1f}",
        sum(each.lost > 2 for each in own),
        sum(not each.reason for each in own),
        f"{sum(not each.reason for each in easy)} of {len(easy)}",
    ]


def print_by(title: str, key: Callable[[Case], str], found: dict[Case, dict[str, Outcome]]) -> None:
    """Each cell is the share of the pool used, the mean loss and the worst."""
    rules, rows = _REPORTED, []
    for group in dict.fromkeys(map(key, found)):
        runs = [run for case, run in found.items() if key(case) == group]
        cells = [" / ".join(map(str, summary(runs, rule)[1:4])) for rule in rules]
        reasons = [run["default"].reason for run in runs]
        counts = (reasons.count(reason) for reason in ("confidence_fell", "settled", None))
        rows.append([group, *cells, " / ".join(map(str, counts))])
    print_table([title, *rules, "default: fell / settled / never"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("recordings", type=Path, help="runs are kept here, and not run again")
    parser.add_argument("--only", nargs="+", default=TEXT_CORPORA + SPAN_CORPORA, metavar="CORPUS")
    parser.add_argument("--seeds", nargs="+", type=int, default=(0, 1, 2))
    options = parser.parse_args()
    found = {
        case: outcomes(case.run(options.corpora, options.recordings))
        for case in cases(options.only, options.seeds)
    }
    header = ["Pool used", "Mean loss", "Worst", "Over 2", "Never fired", "Never, where easy"]
    rows = [summary(list(found.values()), rule) for rule in _REPORTED]
    print_table([f"Rule ({len(found)} runs)", *header], rows)
    print_by("Corpus", lambda case: case.corpus, found)
    print_by("Batch", lambda case: case.batch, found)
    print_by("Noise", lambda case: f"{case.noise:.0%}", found)
    for case, run in found.items():
        for rule in ("default", "settled advice"):
            if run[rule].lost > 2:
                print(f"{rule} lost {run[rule].lost:.1f}: {case}")


if __name__ == "__main__":
    main()
